"""The Perfetto trace, and the HTML page in a real browser."""

import gzip
import json
import shutil
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from timing_kernels import softplus
from timing_rig import MIB, add, load, play, repeat

from ascendtile.diagnostics import Span
from ascendtile.hardware import Core, Pipe

MARKUP = '</script><img src=x onerror="window.ran=1"><!-- @DATA@ "\\ \u2028 é'


@pytest.fixture(scope="module")
def profile():
    return softplus(256, 4096, 1).profile(np.zeros((256, 4096), np.float32), trace=True)


@pytest.fixture
def marked_up(profile, tmp_path):
    """Every text that a user chooses is markup."""
    source = tmp_path / "<b>kernel.py"
    source.write_text(MARKUP)
    return replace(
        profile,
        name=MARKUP,
        instructions=tuple(replace(it, span=Span(str(source), 1)) for it in profile.instructions),
        buffers=tuple(replace(it, name=MARKUP) for it in profile.buffers),
        tensors=tuple(replace(it, name=MARKUP) for it in profile.tensors),
    )


def test_the_trace_has_each_instruction_and_no_overlaps(marked_up, tmp_path):
    marked_up.save_trace(tmp_path / "trace.json.gz")
    events = json.loads(gzip.decompress((tmp_path / "trace.json.gz").read_bytes()))["traceEvents"]
    names = {it["tid"]: it["args"]["name"] for it in events if it["name"] == "thread_name"}
    tracks = defaultdict(list)
    for it in (it for it in events if it["ph"] == "X"):
        tracks[it["tid"]].append((round(it["ts"] * 1000), round(it["dur"] * 1000), it["name"]))
    assert tracks.pop(0) == [(0, round(marked_up.time_us * 1000), MARKUP)]
    assert sum(map(len, tracks.values())) == sum(it.count for it in marked_up.instructions if not it.is_sync)
    assert all(a[0] + a[1] <= b[0] for track in tracks.values() for a, b in pairwise(track))
    loading = [sum(it[1] for it in track) for tid, track in tracks.items() if names[tid].startswith("MTE2")]
    assert np.mean(loading) / 1000 == approx(marked_up.cores[Core.VECTOR].busy_us[Pipe.MTE2], rel=0.005)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a profile's page, which must raise no error and fetch nothing."""
    page, trouble = browser.new_page(viewport={"width": 1300, "height": 1200}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text) if message.type == "error" else None)
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def show(profile):
        profile.save_html(tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_selector("body[data-state=ready]")
        return page

    yield show
    page.close()
    assert not trouble


def click_timeline(page, pipe):
    """Clicks the middle of the first core's middle instruction on this pipe."""
    point = page.evaluate(
        """(pipe) => {
          const index = view.launch.rows.findIndex((row) => row.pipe === pipe), row = view.launch.rows[index];
          const at = row.first + (row.count >> 1), cycles = view.events.cycles[at];
          const middle = view.events.start[at] + cycles / 2;
          show(middle - 5 * cycles, 10 * cycles);
          return { x: GUTTER + (middle - view.from) / cyclesPerPixel(), y: (index + 0.5) * ROW };
        }""",
        pipe,
    )
    page.click("#timeline", position=point)


def test_the_timeline_the_source_and_the_memory_map_are_linked(profile, show):
    page = show(profile)
    assert f"predicted {profile.time_us:.2f} us" in page.inner_text("h1")
    click_timeline(page, "MTE2")
    assert page.inner_text("#source .chosen").endswith("# the load")
    assert page.locator("#memories .chosen").all_inner_texts() == ["x"]
    assert "predicted to start" in page.inner_text("#detail")
    page.click("#source >> text=T.copy(y, Y[row, :])")
    assert page.locator("#memories .chosen").all_inner_texts() == ["y"]


def test_users_text_stays_text(marked_up, show):
    page = show(marked_up)
    for place in ("h1", "#source", "#memories", "#tensors"):
        assert MARKUP in page.text_content(place)
    assert page.locator("img, b").count() == 0 and page.evaluate("window.ran") is None


def test_a_million_instructions_draw_in_bounded_work(show, tmp_path):
    page = show(play(repeat(250_000, load(0x8000, 0, 512) + add(2)), blocks=2, trace=True))
    assert page.evaluate("view.launch.eventCount") == 1_000_000
    assert (tmp_path / "page.html").stat().st_size < 4 * MIB
    rectangles = """() => {
      const canvas = CanvasRenderingContext2D.prototype, fill = canvas.fillRect;
      let count = 0;
      canvas.fillRect = function (...box) { ++count; fill.apply(this, box); };
      draw();
      canvas.fillRect = fill;
      return count;
    }"""
    assert 1000 < page.evaluate(rectangles) < 4 * 1300
    click_timeline(page, "V")
    assert "Add(" in page.inner_text("#source .chosen")


def test_an_empty_launch_has_a_page(show):
    assert "predicted" in show(play([], trace=True)).inner_text("h1")
