"""The report in a real browser, the demo, and video."""

import ctypes.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import darl_jax as darl
from darl_jax.cli import main

MARKUP_NAME = "=1+1 <b>x</b> $\\oops$"


@pytest.fixture(scope="module")
def markup_run(tmp_path_factory):
    """The stored flat run, with markup for the name of its directory, robot, terrain and obstacle."""
    directory = tmp_path_factory.mktemp("runs") / "<b>x"
    shutil.unpack_archive(Path(__file__).parent / "data/format_1.zip", directory)

    def replace(file, old, new):
        text = (directory / file).read_text()
        assert old in text
        (directory / file).write_text(text.replace(old, new))

    for file in ("run.json", "evaluation.json"):
        replace(file, '"flat"', json.dumps(MARKUP_NAME))
    replace("config.toml", '"flat"', '"terrain.toml"')
    replace("robot.xml", 'model="', 'model="&lt;b&gt;x&lt;/b&gt; ')
    obstacle = f"[[obstacle]]\nname = '{MARKUP_NAME}'\nboxes = [{{ x = [0, 1], z = [-1, -0.5] }}]"
    (directory / "terrain.toml").write_text(f"name = '{MARKUP_NAME}'\n{obstacle}")
    return darl.Run(directory)


def test_names_stay_text_in_tables(markup_run):
    assert MARKUP_NAME in str(markup_run.results)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_report_works_offline_and_names_stay_text(markup_run):
    assert main(["report", markup_run.name]) == 0
    url, requests = (markup_run.path / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, viewport={"width": 400, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        count = len(markup_run.results.strategies)
        assert page.locator("article").count() == count >= 3
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 2 * count + 4 and min(widths) > 0
        assert page.inner_text("h1") == "<b>x" and page.inner_text("h3") == MARKUP_NAME
        assert "robot <b>x</b>" in page.inner_text("body") and not page.locator("b:text-is('x')").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert [request for request in requests if not request.startswith("data:")] == [url]


def test_the_demo(tmp_path, capsys):
    assert main(["demo", f"--out={tmp_path}"]) == 0
    printed = capsys.readouterr().out
    assert all(name in printed for name in ("stepping", "crawling", "arm_leg"))
    assert (
        Image.open(tmp_path / "strategies.webp").n_frames > 30 and Image.open(tmp_path / "strategies.png").width > 500
    )


def run_video_command(out, **environment):
    inherited = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    command = [sys.executable, "-m", "darl_jax", "rollout", "pretrained", "--terrain=gaps", "--video", f"--out={out}"]
    return subprocess.run(command, env=inherited | environment, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a screen")
def test_without_opengl_the_motion_is_still_saved(tmp_path):
    result = run_video_command(tmp_path, MUJOCO_GL="glfw")
    assert result.returncode == 2 and "libosmesa6" in result.stderr and "Traceback" not in result.stderr
    assert (tmp_path / "motion.npz").exists()


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")
def test_a_video(tmp_path):
    assert run_video_command(tmp_path, MUJOCO_GL="osmesa").returncode == 0
    first, later = (iio.imread(tmp_path / "motion.mp4", index=index).astype(int) for index in (0, 40))
    assert first.std() > 10 and abs(first - later).mean() > 1
