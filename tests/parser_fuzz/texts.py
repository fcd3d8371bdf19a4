"""Valid sources and information files, damaged at random."""

import copy
import json
import re

SOURCES = (
    """#line 7 "dir/add.asc"
#define TYPE KERNEL_TYPE_AIV_ONLY
template <typename T, int N = (2 > 1)>
__global__ __aicore__ void Add(GM_ADDR x, Pair<T, 2> y = {}, int z[3]) {
  KERNEL_TASK_TYPE_DEFAULT(TYPE); /* k<<<1>>>() */ printf("%d<<<\\n", 1'000 + '>');
}
void call() { ns::Add<half, 2><<<8, nullptr, s>>>(x, NULL, f(a, b)); }
""",
    """# 1 "/usr/include/a.h" 1 3
__aicore__ void f();
# 3 "k.cpp" 2
extern "C" __mix__(1, 2) __global__ void Mix(void);
__global__ __schedmode__(1) void Mix(void) { KERNEL_TASK_TYPE(1, A); Mmad(); auto p = (__ubuf__ half*)0; }
__global__ __vector__ void V(int) { TBuf<> b; reinterpret_cast<__ubuf__ int*>(R"x(")x"); } // \\
int main() { return (*table[i]) << <n >> 1>> > (); a->template k<1><<<1>>>(); operator<<<T>(a); }
""",
)
SOURCE_WORDS = r"""<<< >>> < > ( ) [ ] { } ; , :: . -> ## " ' /* */ // R"( )" \ \x \u4e2d \777 # #define
__global__ __aicpu__ __mix__ __mix__( __cube__ __attribute__(( KERNEL_TASK_TYPE( KERNEL_TASK_TYPE_DEFAULT
template operator return NULL printf( __ubuf__ alignas( void = *""".split()  # noqa: SIM905

ENTRIES = {
    "Scale": {
        "input0": {"name": "x", "dtype": "float16,float", "format": "ND,NCHW", "paramType": "required"},
        "output0": {"name": "y", "dtype": "float16,float", "format": "ND,NCHW", "paramType": "dynamic"},
        "attr": {"list": "axes"},
        "attr_axes": {"type": "listInt", "value": "1,2;3", "defaultValue": "[1,2]", "paramType": "optional"},
        "opFile": {"value": "scale"},
        "vendor": {"note": "kept, as it is"},
    },
    "Pick": {"opInfo": {"engine": "DNN_VM_AICPU"}, "input0": {"type": "DT_INT32"}},
}
MSOPGEN = [
    {
        "op": "Scale",
        "input_desc": [{"name": "x", "param_type": "required", "format": ["ND"], "type": ["fp16", "int32"]}],
        "output_desc": [{"name": "y", "format": "ND,NCHW", "type": "float,int32"}],
        "attr": [{"name": "axes", "param_type": "optional", "type": "list_int", "default_value": [1, 2]}],
    }
]
INFO_WORDS = r"""[ ] { } = . , ; : # // /* " ' \ \u0000 \ud800 \n ../ - 0 1 01 1e999 nan null true all x y T
input0 input1 output0 attr_axes attr list name dtype format unknownshape_format paramType type value flag
op pattern broadcast dynamicFormat opInfo opInterface defaultValue optional dynamic required Null DT_FLOAT
int float bool str listListInt listStr tensor double int4 ALL NC1HWC0 Scale class Operator""".split()  # noqa: SIM905

_ODD = ("", " ", "\t", "\n", "\r", "\\\n", "\0", "\x1a", "\x85", "\u2028", "\ufeff", "\u3000", "9" * 30)
_FOREIGN = "\uff0c\uff1d\uff03\uff1b\uff0e\u201c\u201d\u3010\u3011\u7b97\u00b2\u0130\u0663\u2026"
_ENCODINGS = ("utf-8",) * 20 + ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "gb18030")
_TOKEN = re.compile(r"\w+|.", re.DOTALL)


def damaged(random, text, words, most=4):
    tokens = _TOKEN.findall(text)
    for _ in range(random.choice((1, random.randint(1, most)))):
        at, other = (random.randint(0, len(tokens)) for _ in range(2))
        word = random.choice(random.choice((words, words, words, _ODD, _FOREIGN)))
        removed, added = random.choice(
            (
                *[(0, [word]), (1, [word]), (1, [])] * 4,
                (random.randint(1, 30), []),
                (0, tokens[other : other + random.randint(1, 30)]),
                (0, [word] * random.choice((2, 3, 50))),
                (len(tokens), []),
            )
        )
        tokens[at : at + removed] = added
    return "".join(tokens)


def _saved(random, text):
    data = bytearray(text.encode(random.choice(_ENCODINGS)))
    if data and random.random() < 0.05:
        data[random.randrange(len(data))] = random.randrange(256)
    return bytes(data)


def _places(document):
    for key in list(document) if isinstance(document, dict) else range(len(document)):
        yield document, key
        if isinstance(document[key], dict | list):
            yield from _places(document[key])


def _json(random, document):
    """Damage to the text seldom leaves JSON, so more often the values are changed."""
    if random.random() < 0.4:
        return _saved(random, damaged(random, json.dumps(document, indent=0), INFO_WORDS))
    document = copy.deepcopy(document)
    for _ in range(random.choice((1, 1, 1, 2, 3))):
        places = list(_places(document)) or [({"": ""}, "")]
        (owner, key), (other, at) = random.choice(places), random.choice(places)
        word, choice = random.choice(INFO_WORDS), random.random()
        if choice < 0.15 and isinstance(owner, dict):
            owner[damaged(random, key, INFO_WORDS, 1)] = owner.pop(key)
        elif choice < 0.25:
            del owner[key]
        elif choice < 0.8 and isinstance(owner[key], str):
            owner[key] = random.choice((word, damaged(random, owner[key], INFO_WORDS, 2)))
        else:
            owner[key] = random.choice((None, True, -1, 0.5, [], {}, [word], copy.deepcopy(other[at])))
    return _saved(random, json.dumps(document, ensure_ascii=False))


def source(random):
    return damaged(random, random.choice(SOURCES), SOURCE_WORDS, 6).encode()


def ini(random):
    lines = []
    for op_type, groups in ENTRIES.items():
        lines.append(f"[{op_type}]")
        lines += [f"{group}.{key}={value}" for group, keys in groups.items() for key, value in keys.items()]
    return _saved(random, damaged(random, "\n".join(lines), INFO_WORDS))


def info_json(random):
    return _json(random, ENTRIES)


def msopgen(random):
    return _json(random, MSOPGEN)
