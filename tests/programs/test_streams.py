"""Launches and copies that the chip would only have queued."""

import pytest
from native_rig import HEAD

PROGRAM = """#include "acl/acl.h"
__global__ __aicore__ void add(__gm__ int32_t* y, int32_t value) { y[0] += value; }
int main(int, char** words) {
  const auto wants = [&](const char* step) { return strstr(words[1], step); };
  int32_t *y, *seen;
  aclrtStream first, second;
  aclrtEvent done;
  aclrtCreateStream(&first), aclrtCreateStream(&second), aclrtCreateEvent(&done);
  aclrtMalloc((void**)&y, 128, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMallocHost((void**)&seen, 8);
  aclrtMemsetAsync(y, 128, 0, 128, first);
  aclrtSynchronizeStream(first);
  add<<<1, nullptr, first>>>(y, 3);  // first
  if (wants("event")) aclrtRecordEvent(done, first), aclrtStreamWaitEvent(second, done);
  add<<<1, nullptr, wants("same") ? first : second>>>(wants("apart") ? y + 16 : y, 4);  // second
  if (wants("queued")) aclrtMemcpyAsync(seen, 4, y, 4, ACL_MEMCPY_DEVICE_TO_HOST, first);
  if (wants("wait1")) aclrtSynchronizeStream(first);
  const size_t pitch = wants("across") ? 68 : 64;
  if (wants("rows")) aclrtMemcpy2d(seen, 4, y, pitch, 4, 2, ACL_MEMCPY_DEVICE_TO_HOST);  // rows
  if (wants("wait2")) aclrtSynchronizeStream(second);
  if (!wants("queued")) aclrtMemcpy(seen, 4, y, 4, ACL_MEMCPY_DEVICE_TO_HOST);  // copy
  printf("%d", *seen);
}
"""


@pytest.fixture(scope="module")
def program(shared_project):
    shared_project.write(main_asc=HEAD + PROGRAM).cc("main.asc")
    return shared_project


@pytest.mark.parametrize(
    ("steps", "result"),
    [
        ("same wait1", 7),
        ("event wait2", 7),
        ("apart wait1", 3),
        ("same queued wait1", 7),
        ("apart wait1 rows across", 3),
    ],
)
def test_work_that_is_ordered_or_apart_draws_nothing(program, steps, result):
    done = program.run("./a.out", steps)
    assert (done.stdout, done.stderr) == (str(result), "")


@pytest.mark.parametrize(
    ("steps", "later", "earlier"),
    [("same", "copy", "first"), ("wait1 wait2", "second", "first"), ("event wait1", "copy", "second")],
)
def test_a_missing_wait_is_a_race(program, steps, later, earlier):
    failure = program.run("./a.out", steps, status=1).stderr
    assert f"{program.here('main.asc', later)}: error[race]" in failure
    assert f"{program.here('main.asc', earlier)}: note" in failure
    assert program.run("./a.out", steps, ASCENDTILE_CHECK="warn").stdout == "7"


def test_every_row_of_a_copy_counts(program):
    failure = program.run("./a.out", "apart wait1 rows", status=1).stderr
    assert f"{program.here('main.asc', 'rows')}: error[race]" in failure
