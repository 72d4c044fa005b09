"""How quickly the pages respond in Chromium, with `endorank serve` on the same machine.

benchmarks/run pages
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from endorank.batches import batched
from endorank.campaign.plan import Plan
from endorank.cli.console import say, table
from endorank.client import Capture, Client
from endorank.datasets.dataset import load_dataset
from endorank.experiments import synthetic
from endorank.fitting.assessment import assess
from endorank.fitting.pairs import pairs_from_grades
from endorank.labelling.messages import PoolImage
from endorank.links import pages_url
from endorank.platform import Platform
from endorank.platform.startup import admin_link, prepare_service
from endorank.settings import Settings
from endorank.studies.messages import Start
from endorank.studies.writing import StudyWriter
from endorank.training.jobs import Job
from support.browser import LAPTOP, chromium, question_on, sign_in
from support.pictures import TINY
from support.servers import eventually, free_port
from support.service import serving

FRAMES, DISTINCT_FRAMES, OPENINGS, MOVES, ANSWERS = 30_000, 100, 5, 240, 100
LOOK_SECONDS = 0.15  # at each pair: far less than a rater takes

# Times are taken in the page, from an event's own stamp to the paint that follows it.
STOPWATCH = """
window.times = {opened: [], moved: [], pictured: [], answered: []};
const afterPaint = (name, since) =>
  requestAnimationFrame(() => setTimeout(() => times[name].push(performance.now() - since)));
const askedAt = {};
let pressedAt;
addEventListener("keydown", (event) => (pressedAt = event.timeStamp), true);
addEventListener("pointermove", (event) => {
  askedAt[document.querySelector(".chart")?.ariaValueNow] = event.timeStamp;
  afterPaint("moved", event.timeStamp);
});
new MutationObserver((changes) => {
  for (const {dataset} of new Set(changes.map((change) => change.target))) {
    if (dataset.shown in askedAt) afterPaint("pictured", askedAt[dataset.shown]);
    else if (dataset.shown) afterPaint("opened", 0);
    if (dataset.state === "ready" && pressedAt) times.answered.push(performance.now() - pressedAt);
  }
}).observe(document, {subtree: true, attributeFilter: ["data-shown", "data-state"]});
"""


def prepare(platform):
    """A tiny model, a campaign, and a long study whose rows repeat those of a short one."""
    settings = platform.settings
    dataset = load_dataset(synthetic.write_dataset(settings.home / "drawn", patients=20), settings)
    job = Job(pairs=pairs_from_grades(dataset, 50, seed=0), recipe=TINY, seed=0, plain_images=False)
    trained = platform.campaign.train(platform.campaign.jobs.submit(job))
    prepare_service(settings, assess(platform, trained, dataset).model)

    # Enlarged, so that they are stored at the greatest size that a frame can have.
    images = [synthetic.jpeg(cv2.resize(x, None, fx=2, fy=2)) for x in synthetic.withdrawal(DISTINCT_FRAMES)]
    platform.pool.add_images(
        [PoolImage(image=image, split="training") for image in images], False, 0, "admin"
    )
    platform.campaign.start(Plan(r=2 * ANSWERS, unit="pairs"), "admin")
    short = platform.studies.open(Start(study_id="short"), "admin").add(
        [Capture(index=index, image=image) for index, image in enumerate(images)]
    )
    intake = platform.studies.open(Start(study_id="long"), "admin")
    writer = StudyWriter(platform.database, platform.frames, intake.started.study_number)
    for run in batched(range(FRAMES), 5000):
        writer.add([replace(short[at * len(short) // FRAMES], index=at, time_seconds=at / 25) for at in run])
    intake.finish(FRAMES)


def read_study(page):
    opened = []
    for _ in range(OPENINGS):
        page.goto("/studies/long")
        opened += eventually(lambda: page.evaluate("times.opened"))
    box = page.locator(".chart").bounding_box()
    for share in np.linspace(0.1, 0.9, MOVES):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + 100)
    return {
        f"open a study of {FRAMES:,} frames": opened,
        "pointer move to cursor and score": page.evaluate("times.moved"),
        "pointer move to its frame": page.evaluate("times.pictured"),
    }


def answer(page, count):
    page.goto("/compare")
    for _ in range(count):
        question_on(page)
        time.sleep(LOOK_SECONDS)
        page.keyboard.press("ArrowLeft")
    question_on(page)
    return page.evaluate("times.answered")


with tempfile.TemporaryDirectory() as home:
    where = {"home": Path(home), "port": free_port(), "web_port": free_port()}
    prepare(Platform.in_process(settings := Settings(**where, s3_url=None, database_url=None)))
    with serving(Path(home, "serve.log"), **where), chromium() as browser, Client(settings=settings) as admin:

        def step():
            progress = admin.campaign().rounds[0].progress
            return progress and progress.step

        page = browser.new_page(base_url=pages_url(settings), viewport=LAPTOP)
        page.add_init_script(STOPWATCH)
        results = read_study(sign_in(page, admin_link(settings)))
        answer(page, 16)
        admin.next_round(force=True)
        first = eventually(step, 180)
        results["key press to next pair, while training"] = answer(page, ANSWERS)
        last = step()
        assert last and last > first, "training did not run throughout"
        eventually(lambda: len(admin.export_answers()) == 16 + ANSWERS)

table(
    ["milliseconds", "count", "median", "95th percentile", "longest"],
    ([name, len(x), *map(round, np.percentile(x, [50, 95, 100]))] for name, x in results.items()),
)
say(f"Meanwhile, the default network trained from step {first} to step {last}.")
