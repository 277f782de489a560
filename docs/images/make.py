"""Makes terminal.png and page.png from the demo, whose lanes are scripted.

Run from the checkout, after tests/run: .venv/bin/python docs/images/make.py
"""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import TerminalTheme

from lanes.render import terminal
from lanes.render.page import page
from lanes.testing.demo import demo_review

ANSI = ["0e1116", "ff8880", "5fd07a", "e5b454", "79b8ff", "cda6ff", "6fd6e0", "e3e8ee"]
COLOURS = [tuple(bytes.fromhex(colour)) for colour in ANSI]
SCREEN = """<meta charset="utf-8"><body style="margin: 0; background: {background}; color: {foreground}">
<style>span[style*=background] {{ color: {background} !important }}</style>
<pre style="margin: 0; padding: 20px; font: 14px/1.3 'DejaVu Sans Mono', monospace">{code}</pre>"""


def screen(review):
    console = Console(file=io.StringIO(), force_terminal=True, record=True, width=100, highlight=False)
    console.print("$ agent-turn demo", style="bold")
    for notice in review.notices:
        console.print(f"notice: {notice}", markup=False)
    terminal.show(review, console)
    theme = TerminalTheme(COLOURS[0], COLOURS[-1], COLOURS)
    return console.export_html(theme=theme, code_format=SCREEN, inline_styles=True)


with demo_review() as (review, reports), sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
    for name, html, width in (("terminal", screen(review), 890), ("page", page(review, reports), 1060)):
        tab = browser.new_page(viewport={"width": width, "height": 100})
        tab.set_content(html)
        picture = Image.open(io.BytesIO(tab.screenshot(full_page=True))).convert("RGB")
        small = picture.quantize(256, Image.Quantize.MAXCOVERAGE)
        small.save(Path(__file__).with_name(f"{name}.png"), optimize=True)
