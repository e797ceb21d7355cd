"""The report of an hour's drive, in Chromium."""

import shutil

import pytest
from msgspec.structs import replace

from tests.support.pictures import scene
from tsr_perception import FrameResult, RawFrame
from tsr_perception.report.page import render
from tsr_perception.report.summary import Summary
from tsr_perception.results import Sign

playwright = pytest.importorskip("playwright.sync_api")
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.skipif(not BROWSER, reason="needs chromium on the PATH"),
    pytest.mark.xdist_group("browser"),
]
HOSTILE = "<img src=x onerror=alert(1)>"


def an_hour():
    """Each second a billboard, each minute a limit, and each five minutes an alarm."""
    frame, summary = RawFrame.from_bgr(scene(("stop", 300, 80, 50))), Summary()
    board = Sign(
        box=(300, 80, 350, 130),
        class_id=0,
        label="x",
        score=0.5,
        verdict="unknown",
        track=0,
        reason="",
    )
    for second in range(3601):
        kph, signs = (30, 50, 100, None)[second // 60 % 4], [replace(board, track=second)]
        is_alarm = second % 300 == 299
        if is_alarm or second % 60 == 30:
            label, verdict = ("stop", "suspect") if is_alarm else ("speed_limit_50", "trusted")
            signs.append(replace(board, label=label, verdict=verdict, track=9000 + second))
        result = FrameResult(
            frame=second,
            source="",
            stamp=1.7e9 + second,
            latency_ms=5,
            mode="degraded" if is_alarm else "nominal",
            mode_reason=HOSTILE * is_alarm,
            speed_limit_kph=kph,
            signs=signs,
        )
        summary.add(frame, result)
    return render(summary, HOSTILE, "a CPU")


@pytest.fixture(scope="module")
def page():
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=BROWSER).new_page(offline=True)
        page.set_default_timeout(120_000)
        page.troubles = []
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda what: page.troubles.append(what))
        page.set_content(an_hour())
        yield page


def test_it_leads_with_the_limit_and_the_alarms_and_folds_the_rest(page):
    assert page.inner_text("#outline").startswith(
        "60 min in 3601 frames: 60 changes of the limit, 12 alarms"
    )
    heights = [page.locator(".limits i").nth(n).bounding_box()["height"] for n in range(3)]
    assert [100 * height / heights[2] for height in heights] == pytest.approx([30, 50, 100], abs=1)
    assert page.locator(".axis small").all_inner_texts()[:2] == ["0 s", "10 min"]
    assert HOSTILE in page.inner_text("#alarm-1")
    page.locator("#alarm-1").scroll_into_view_if_needed()
    page.wait_for_function("document.querySelector('#alarm-1 img').naturalWidth > 0")
    assert not page.locator("#unknown figure").first.is_visible()
    assert page.locator("#critical figure").count() == 72  # Though 3,601 billboards came too.
    page.locator(".modes .degraded").last.click()
    assert page.locator("#alarm-12").is_visible()
    assert page.troubles == []


def test_the_filters_narrow_the_signs(page):
    shown = page.locator("#critical figure:visible")
    page.uncheck("[name=trusted]")
    assert (shown.count(), page.inner_text("#critical output")) == (12, "12 of 72")
    page.check("[name=trusted]")
    page.fill("[name=label]", "Limit 50")
    assert shown.count() == 60
    page.fill("[name=label]", "")


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
