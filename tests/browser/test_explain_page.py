"""The page of `explain`, in Chromium."""

import runpy
import shutil

import pytest
from playwright.sync_api import sync_playwright

import paddle
from oarlock.execute.measuring import Timing
from oarlock.execute.page.cards import Card, Sheet, Source
from oarlock.execute.page.document import document

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
AWKWARD = "</script></style><!--<script>window.ran=1</script><b id=x>\"'&amp; 名é"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "--browser needs chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, which must raise no error and ask for nothing else."""
    page, complaints, path = browser.new_page(), [], tmp_path / "page.html"
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda x: x.url == path.as_uri() or complaints.append(x.url))

    def show(html):
        path.write_text(html)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert not complaints


def spread(x):
    scale = x.sum(0).exp() * x.sum(1, keepdim=True)
    return paddle.cumsum(scale, 0).tanh()


@pytest.fixture(scope="module")
def report():
    return paddle.jit.explain(spread, paddle.zeros([512, 1024]).requires_grad_())


def test_a_step_is_chosen_found_and_left(show, report):
    page = show(report.html())
    panel = page.locator("#panel")
    assert page.locator("#sheet0 .card.kernel").count() == len(report.kernels)
    assert page.locator("#sheet1 .card.kernel").count() == len(report.backward[0].kernels)
    assert report.forward[0].refusals[0].reason in panel.inner_text()
    page.locator("#sheet0 .card.host").click()
    assert "return paddle.cumsum(scale, 0).tanh()" in panel.inner_text()
    assert "it has no loop rule" in panel.inner_text()
    assert page.locator(".edge.chosen").count() == 2
    page.keyboard.press("ArrowRight")
    assert page.locator(".card.chosen .ops").text_content() == "tanh"
    page.fill("input", "TANH_GRAD")
    assert page.locator("#sheet1 .found").count() == page.locator(".found").count() == 1


def test_it_fits_a_narrow_window_and_follows_the_colours(show, report):
    page, colours = show(report.html()), set()
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert page.locator("aside").bounding_box()["y"] > 300
    widest = "Math.max(...[...document.querySelectorAll('.card')].map(x => x.getBBox().width))"
    assert page.evaluate(widest) == page.evaluate("document.querySelector('.box').getBBox().width")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


@pytest.mark.parametrize("in_notebook", [False, True])
def test_names_paths_and_lines_stay_text(show, tmp_path, in_notebook):
    path = tmp_path / "<b id=x>\"'名.py"
    line = f"y = x.exp()  # {AWKWARD}"
    path.write_text(f"def function(x):\n    {line}\n    return y * float(y.sum())\n", "utf-8")
    function, x = runpy.run_path(str(path))["function"], paddle.ones([2])
    function.__name__ = x.name = AWKWARD
    report = paddle.jit.explain(function, x)
    page = show(report._repr_html_() if in_notebook else report.html()).frames[-1]
    page.locator(".card.kernel").first.click()
    assert page.locator("h1").text_content() == AWKWARD
    assert path.name in page.locator(".notes").text_content()
    for text in (line, path.name, f"x: {AWKWARD}"):
        assert text in page.locator("#panel").text_content()
    assert page.locator("#x").count() == 0
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 2]


def test_the_slowest_of_5000_kernels_is_one_click_away(show):
    sheet = Sheet("forward", None, "")
    for number in range(5000):
        time = Timing(9000 if number == 4321 else 100, 1)
        card = Card("kernel", f"kernel {number}", ["add"], timing=time, writes=["float32[]"])
        earlier = sheet.cards[-1:] + sheet.cards[:1]
        card.reads = [("float32[]", Source(other.title, other)) for other in earlier]
        sheet.cards.append(card)
    page = show(document("long", [sheet], {}, ""))
    assert page.locator("#panel .row").count() == 12
    page.locator("#panel .row").first.click()
    assert 0 < page.locator("#card4321.chosen").bounding_box()["y"] < page.viewport_size["height"]
