"""The pages as doctors use them, in Chromium."""

import csv
import io
import json
import re

import pytest
from playwright.sync_api import expect

from endorank.campaign.plan import Plan
from endorank.client import Capture, Mark
from endorank.experiments import synthetic
from endorank.frames.cleaning import clean
from endorank.labelling.messages import Answer, AnswerRecord, Kind, PoolImage
from endorank.labelling.queue import MAX_LEASED
from endorank.links import study_path
from endorank.registry import lineage
from endorank.store.schema import study_frames
from endorank.studies.messages import Start
from endorank.web.studies import PAGE_SIZE
from support.browser import Site, chromium, question_on, sign_in
from support.pictures import TINY, captures, picture
from support.retention import age, expire
from support.servers import Nginx, eventually

PLAN = Plan(r=12, s=4, unit="pairs", recipe=TINY, test_pairs=0, validation_grades=3, repeat_share=0)
KEYS = {"ArrowLeft": "left_worse", "ArrowRight": "right_worse", "ArrowDown": "same"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def site(service, browser):
    with Site(service.platform, browser) as site:
        yield site


@pytest.fixture
def pool(service):
    """Starts a campaign, and gives the keys of its frames."""
    images = [
        PoolImage(image=picture(at, at % 4), patient_id=f"patient-{at}", split=split)
        for at, split in enumerate(["training"] * 24 + ["validation"] * 3)
    ]
    keys = [result.key for result in service.admin.import_frames(images)]
    service.admin.start_campaign(PLAN)
    return keys


def press(page, key):
    """Returns the id of the question that the key answered."""
    question = question_on(page)
    page.keyboard.press(key)
    return question


def saved(page, service, kind=Kind.PAIR):
    expect(page.locator("#saving")).not_to_contain_text("to save")
    return service.admin.export_answers(kind)


def verdicts(page, service):
    return [record.answer.verdict for record in saved(page, service)]


def test_two_raters_share_the_queue_and_answers_are_about_the_frames_shown(site, service, pool):
    pages = {name: site.visit("/compare", name, "rater") for name in ("rater-1", "rater-2")}
    given = set()
    for turn, key in enumerate(list(KEYS) * 4):
        page = pages[name := f"rater-{turn % 2 + 1}"]
        question_on(page)
        left, right = images = page.locator("#frames img").all()
        boxes = left.bounding_box(), right.bounding_box()
        assert boxes[0]["x"] < boxes[1]["x"] and boxes[0]["width"] == boxes[1]["width"] > 400
        shown = [clean(page.request.get(image.get_attribute("src")).body()).key for image in images]
        page.keyboard.press(key)
        given.add((name, *shown, KEYS[key]))
        saved(page, service)
    assert {(r.rater, r.left, r.right, r.answer.verdict) for r in service.admin.export_answers()} == given
    assert len({(left, right) for _, left, right, _ in given}) == 12
    for page in pages.values():
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        expect(page.locator("#count")).to_have_text("6 answered, 0 to go")


def test_undo_and_reload_keep_the_raters_place(site, service, pool):
    page = site.visit("/compare", "rater-1", "rater")
    first, second = press(page, "ArrowLeft"), press(page, "ArrowLeft")
    page.keyboard.press("u")
    assert question_on(page) == second
    page.get_by_role("button", name="Right is worse").click()
    assert verdicts(page, service) == ["left_worse", "right_worse"]

    third = question_on(page)
    page.reload()
    assert question_on(page) == third
    expect(page.locator("#count")).to_have_text("2 answered, 10 to go")
    page.keyboard.press("u")
    page.keyboard.press("u")
    assert question_on(page) == first
    assert verdicts(page, service) == []
    assert [press(page, "ArrowDown") for _ in range(3)] == [first, second, third]


def test_a_held_key_and_keys_before_the_paint_answer_nothing(site, service, pool):
    page = site.visit("/compare", "rater-1", "rater")
    question_on(page)
    page.keyboard.down("ArrowLeft")
    for _ in range(3):
        question_on(page)
        page.keyboard.down("ArrowLeft")  # a repeat
    page.keyboard.up("ArrowLeft")
    page.evaluate(
        "for (const key of ['ArrowRight', 'ArrowDown']) dispatchEvent(new KeyboardEvent('keydown', {key}))"
    )
    assert verdicts(page, service) == ["left_worse", "right_worse"]

    page.route("**/frames/1", lambda route: None)  # the right frame never comes
    with page.expect_request_finished(lambda request: request.url.endswith("/frames/0")):
        page.reload(wait_until="commit")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#frames img")).to_have_count(0)
    assert len(saved(page, service)) == 2


def test_zoom_moves_both_frames_and_cannot_judge_names_its_side(site, service, pool):
    page = site.visit("/compare", "rater-1", "rater")

    def views():
        question_on(page)
        return set(
            page.eval_on_selector_all("#frames img", "all => all.map(i => getComputedStyle(i).transform)")
        )

    (whole,) = views()
    page.keyboard.press("+")
    (zoomed,) = views()
    page.keyboard.press("Shift+ArrowLeft")
    (moved,) = views()
    assert len({whole, zoomed, moved}) == 3
    page.keyboard.press("r")
    assert views() == {whole}
    assert [(r.answer.verdict, r.answer.side) for r in saved(page, service)] == [("cannot_judge", "right")]


def test_a_dropped_connection_is_shown_and_loses_nothing(site, service, pool):
    page = site.visit("/compare", "rater-1", "rater")
    question_on(page)
    fetched = "performance.getEntriesByType('resource').filter(one => one.name.includes('/frames/')).length"
    eventually(lambda: page.evaluate(fetched) == 2 * MAX_LEASED)
    site.stop()
    for key in ("ArrowLeft", "ArrowLeft", "u", "ArrowRight"):
        press(page, key)
    expect(page.get_by_role("alert")).to_contain_text("The connection is lost")
    assert service.admin.export_answers() == []
    site.start()
    assert verdicts(page, service) == ["left_worse", "right_worse"]
    expect(page.get_by_role("alert", include_hidden=True)).to_be_empty()

    # The service takes an answer, but its reply is lost, and then the tab is closed.
    page.route("**/answer", lambda route: (route.fetch(), route.abort()))
    press(page, "ArrowDown")
    expect(page.get_by_role("alert")).to_contain_text("The connection is lost")
    page.route("**/answer", lambda route: route.abort())
    press(page, "ArrowLeft")
    reopened = page.context.new_page()
    page.unroute_all(behavior="ignoreErrors")
    page.close()
    reopened.goto("/compare")
    question_on(reopened)
    assert verdicts(reopened, service) == ["left_worse", "right_worse", "same", "left_worse"]


@pytest.mark.parametrize(
    "reply",
    [
        "return 404;",
        "default_type text/html; return 200 '<h1>Maintenance</h1>';",
        "default_type application/json; return 200 'null';",
        """default_type application/json; return 409 '{{"error": "no"}}';""",
        "rewrite ^ /api/questions/nowhere break; proxy_pass http://127.0.0.1:{port};",
    ],
)
def test_only_the_services_own_receipt_clears_an_answer(site, service, pool, reply):
    port = service.settings.web_port
    with Nginx(port) as proxy:
        service.token("rater-1", "rater")
        link = site.link("rater-1", "/compare").replace(f":{port}", f":{proxy.port}")
        page = sign_in(site.stranger(), link)
        question_on(page)
        proxy.restart(f"location ~ /answer$ {{ {reply.format(port=port)} }}")
        with page.expect_response("**/answer"):
            press(page, "ArrowLeft")
        expect(page.get_by_role("alert")).to_contain_text("kept in this browser")
        expect(page.locator("#saving")).to_have_text("1 to save")
        proxy.restart("")
        assert verdicts(page, service) == ["left_worse"]


@pytest.mark.parametrize("ending", ["sign-out", "another user", "revoke"])
def test_a_page_whose_user_has_gone_shows_nothing_and_takes_no_answer(site, service, pool, ending):
    page = site.visit("/compare", "rater-1", "rater")
    question_on(page)
    other = page.context.new_page()
    if ending == "sign-out":
        other.goto("/grade")
        other.get_by_role("button", name="Sign out").click()
    elif ending == "another user":
        sign_in(other, site.link("admin"))
    else:
        service.platform.users.revoke("rater-1", "admin")
    expect(page.get_by_role("link", name="Sign in again")).to_be_visible()
    expect(page.locator("#frames img").first).to_be_hidden()
    page.keyboard.press("ArrowLeft")

    if ending == "revoke":
        service.token("rater-1", "rater")
        page = other
    sign_in(other, site.link("rater-1", "/grade" if page is not other else "/compare"))
    expect(page.locator("#frames img").first).to_be_visible()
    press(page, "ArrowRight")
    assert [(record.rater, record.answer.verdict) for record in saved(page, service)] == [
        ("rater-1", "right_worse")
    ]


def test_signing_out_with_unsent_answers_asks_first(site, service, pool):
    page, asked = site.visit("/compare", "rater-1", "rater"), []
    page.route("**/answer", lambda route: route.abort())
    press(page, "ArrowLeft")
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    with page.expect_event("dialog"):
        page.get_by_role("button", name="Sign out").click()
    page.unroute_all()
    assert verdicts(page, service) == ["left_worse"]
    assert "1 of your answers is not saved" in asked[0]


def test_a_frame_that_another_rater_withdrew_leaves_the_stage(site, service, pool):
    page = site.visit("/compare", "rater-1", "rater")
    question_on(page)
    second = service.platform.queue.lease("rater-1", Kind.PAIR, MAX_LEASED).questions[1].id
    unfit, _ = service.platform.queue.keys(second, "rater-1")
    refusal = Answer(verdict="cannot_judge", side="left")
    service.admin.import_answers([AnswerRecord(left=unfit, answer=refusal, rater="rater-2")])
    press(page, "ArrowLeft")
    saved(page, service)
    eventually(lambda: question_on(page) != second, 20)


def test_a_rater_is_sent_pixels_and_counts_and_nothing_else(site, service, pool):
    other = site.visit("/compare", "rater-2", "rater")
    press(other, "ArrowLeft")
    saved(other, service)
    page, replies = site.visit("/grade", "rater-1", "rater"), []

    def overhear(route):
        reply = route.fetch()
        replies.append((reply.url, reply.headers, reply.body()))
        route.fulfill(response=reply)

    page.route(lambda url: "/static/" not in url, overhear)
    page.goto("/compare")
    press(page, "ArrowRight")
    saved(page, service)
    page.unroute_all(behavior="wait")

    assert {url.rsplit("/")[-1] for url, *_ in replies} >= {"compare", "lease?kind=pair", "0", "1", "answer"}
    hidden = [*pool, "patient-", "rater-2", "score", "uncertainty", "training", ".jpg"]
    for url, headers, body in replies:
        assert not {"etag", "last-modified", "content-disposition"} & headers.keys()
        assert not [text for text in hidden if text.encode() in f"{url} {headers}".encode() + body]
        if "lease" in url:
            lease = json.loads(body)
            assert lease.keys() == {"questions", "answered", "remaining", "grade_levels"}
            assert all(one == {"id": one["id"], "images": []} for one in lease["questions"])
    assert page.request.get(f"/api/questions/{question_on(other)}/frames/0").status == 404


def test_grading_follows_the_campaigns_scale(site, service, pool):
    page = site.visit("/grade", "rater-1", "rater")
    expect(page.get_by_role("button", name="Spontaneous bleeding")).to_be_visible()
    assert press(page, "4") == press(page, "3")
    press(page, "x")
    service.admin.start_campaign(PLAN.changed(top_grade=4))
    page.reload()
    press(page, "4")
    assert [record.answer.grade for record in saved(page, service, Kind.GRADE)] == ["3", None, "4"]
    expect(page.get_by_text("Mayo")).to_have_count(0)


def test_each_role_sees_only_its_own_pages(site):
    for role, pages, refused in (
        ("rater", ["Compare", "Grade"], "/studies"),
        ("viewer", ["Studies"], "/upload"),
        ("system", ["Studies"], "/campaign"),
    ):
        page = site.visit("/", f"{role}-1", role)
        expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(pages)
        assert page.url.endswith(pages[0].lower())
        assert page.goto(refused).status == 403
        expect(page.get_by_text(f"The role {role} may not")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_heat_map_can_be_switched_on_and_follows_the_cursor(site, service):
    service.admin.stream_study("study", captures(3))
    page = site.visit("/studies/study", "viewer-1", "viewer")
    page.get_by_role("slider").press("Home")
    page.get_by_label("Heat map").check()
    expect(page.get_by_alt_text("Heat map of frame 0")).to_be_visible()
    page.get_by_role("slider").press("ArrowRight")
    expect(page.get_by_alt_text("Heat map of frame 1")).to_be_visible()
    page.get_by_label("Heat map").uncheck()
    expect(page.get_by_alt_text("Frame 1", exact=True)).to_be_visible()


def test_a_curve_grows_while_its_study_is_streamed(site, service):
    intake, sent = service.platform.studies.open(Start(study_id="live"), "admin"), captures(8)
    sent[3] = Capture(index=3, image=synthetic.jpeg(synthetic.red_out(0)))
    sent[4] = Capture(index=4, image=b"junk")
    page = site.visit("/studies/live", "viewer-1", "viewer")
    caption, dots = page.locator("figcaption"), page.locator("svg .dots")
    expect(page.get_by_text("0 of 0 frames")).to_be_visible()
    intake.add(sent[:3])
    expect(dots).to_have_attribute("d", re.compile(r"^(M[^M]+){3}$"))
    expect(caption).to_contain_text("Frame 2")
    intake.add(sent[3:])
    expect(dots).to_have_attribute("d", re.compile(r"^(M[^M]+){6}$"))
    expect(page.get_by_text("Incomplete")).to_be_visible()
    curve = intake.finish(8).curve
    expect(page.get_by_text("Incomplete")).to_have_count(0)

    expect(page.locator(".figures strong").first).to_have_text(f"{curve.summary.worst_score:.2f}")
    expect(page.locator(".worst button")).to_have_count(len(curve.summary.peaks))
    expect(page.locator("svg")).to_contain_text("Red-out")
    expect(page.locator("svg")).to_contain_text("Grade 3")
    expect(page.get_by_text("Model uncertainty")).to_be_visible()
    page.get_by_role("slider").hover(position={"x": 60, "y": 100})
    for index, text in enumerate(
        [*(f"Score {f.score:.2f} ±" for f in curve.frames[:3]), "red-out", "format is unknown"]
    ):
        expect(caption).to_contain_text(re.compile(f"Frame {index}.*{text}"))
        expect(page.locator(".picture")).to_have_attribute("data-shown", str(index))
        page.keyboard.press("ArrowRight")
    expect(page.locator(".picture img")).to_have_attribute("src", re.compile("index=5$"))


def test_a_page_shows_marks_unseen_time_and_why_a_frame_is_gone(site, service):
    sent = [Capture(index=at, image=picture(at, 0), time_seconds=at / 2) for at in range(9)]
    sent.append(Capture(index=12, image=picture(12, 3), time_seconds=6, dropped_before=3))
    service.admin.stream_study("study", sent)
    rectum = Mark(kind="segment", segment="rectum", start_seconds=0, end_seconds=9)
    biopsy = Mark(kind="exclude", start_seconds=1, end_seconds=2, reason="<b>biopsy</b>")
    service.admin.add_marks("study", [rectum, biopsy])
    age(service, 31)
    expire(service, days=30)

    page = site.visit(study_path("study"))
    expect(page.locator(".figures")).to_contain_text("Frames dropped: 3")
    expect(page.locator(".marks")).to_contain_text("Left out from 0:01.0 to 0:02.0 (<b>biopsy</b>)")
    labels = set(page.locator("svg text").all_text_contents())
    assert {"Rectum", "<b>biopsy</b>", "Dropped", "Mayo endoscopic subscore"} <= labels
    assert page.locator("svg .line").get_attribute("d").count("M") == 3
    for key in ("Home", "ArrowRight", "ArrowRight"):
        page.locator(".chart").press(key)
    expect(page.locator(".viewer .picture")).to_contain_text("retention time ran out")


def test_a_study_says_why_it_has_no_grade_and_a_model_which_grade_it_lacks(site, service, model):
    full, reason, asked = model.card.calibration, "<img src=x> dye", []
    lacking = model.amended(calibration=full.changed(levels=full.levels[1:], cuts=full.cuts[1:]))
    lineage.register(service.platform.database, service.platform.models.put(lacking))
    page = site.visit("/campaign")
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    page.get_by_role("button", name="Promote").click()
    expect(page.locator("#models tr", has_text="Served")).to_contain_text("1 or lower, 2, 3")
    assert "no frame of grade 0" in asked[0]

    service.admin.stream_study("thin", captures(6))
    with service.platform.database.write() as sql:
        sql.execute(study_frames.update().where(study_frames.c.index > 0).values(unusable=reason))
    page.goto("/studies/thin")
    expect(page.get_by_text("No grade: too little is assessable")).to_be_visible()
    expect(page.get_by_role("row", name=f"{reason} 5")).to_be_visible()
    expect(page.locator("figcaption")).to_contain_text("estimated grade 1 or lower")
    expect(page.locator("svg")).to_contain_text("Grade 1 or lower")
    expect(page.locator(".figures")).not_to_contain_text("Improved")
    assert not page.locator("img[src=x]").count()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export summary").click()
    (row,) = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert (row["no_grade"], row["worst_grade"]) == ("too_little_assessable", "")


def test_a_hostile_name_stays_text_and_its_link_leads_there_after_signing_in(site, service):
    names = ["=1+1\"><img src=x onerror=alert(1)></script>{{7*7}}/../?a=b&c#d%2F\\é'", "..", "/"]
    page, token = site.stranger(), service.token("<b>viewer-1", "viewer")
    for name in names:
        service.admin.stream_study(name, captures(2), patient_id=names[0])
    page.goto(study_path(names[0]))
    page.get_by_label("Your token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    page.get_by_label("Your token").fill(token)
    page.keyboard.press("Enter")
    for name in names:
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.locator(".picture img")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("link", name="Export CSV").click()
        rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
        assert [float(row["score"]) for row in rows] == [
            f.score for f in service.admin.study(name).curve.frames
        ]
        assert not page.locator("img[src=x], .who b").count()
        page.goto("/studies")
        page.get_by_role("searchbox").fill(names[0])
        page.keyboard.press("Enter")
        page.wait_for_url("**/studies?search=*")
        expect(page.get_by_role("searchbox")).to_have_value(names[0])
        assert not page.locator("img[src=x]").count()
        page.get_by_role("link", name=names[(names.index(name) + 1) % 3], exact=True).click()


def test_uploaded_studies_are_listed_searched_and_shown_together(site, service):
    def upload(study_id, pictures):
        page.goto("/upload")
        page.get_by_label("Study id").fill(study_id)
        files = [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in pictures.items()]
        page.get_by_label("Still images").set_input_files(files)
        page.get_by_role("button", name="Upload and score").click()

    page = site.visit("/studies")
    expect(page.get_by_text("There are no studies yet")).to_be_visible()
    for study_id, severity in (("visit 1", 3), ("visit 2", 0)):
        upload(study_id, {"10.jpg": picture(1, severity), "2.jpg": picture(2, severity)})
        expect(page.get_by_text("2 of 2 frames")).to_be_visible()
    upload("visit 1", {"1.jpg": picture(3)})
    expect(page.get_by_role("alert")).to_contain_text("A study with this id exists")
    change = service.admin.compare("visit 1", "visit 2")
    assert [frame.key for frame in change.before.curve.frames] == [clean(picture(n, 3)).key for n in (2, 1)]

    for number in range(PAGE_SIZE):
        service.platform.studies.open(Start(study_id=f"other {number}"), "admin")
    page.goto("/studies")
    expect(page.locator("tbody a")).to_have_count(PAGE_SIZE)
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody a")).to_have_text(["visit 2", "visit 1"])
    page.goto("/studies?search=VISIT")
    expect(page.locator("tbody a")).to_have_count(2)
    page.get_by_label("visit 1 as before").check()
    page.get_by_label("visit 2 as after").check()
    page.get_by_role("button", name="Show before and after").click()
    expect(page.locator("#change")).to_contain_text(f"({change.worst_score_change:+.2f})")
    expect(page.locator(".picture img")).to_have_count(2)


def test_an_admin_trains_a_round_promotes_its_model_and_rolls_back(site, service, pool, model):
    page, asked = site.visit("/compare"), []
    for key in KEYS:
        press(page, key)
    saved(page, service)
    page.get_by_role("link", name="Campaign").click()
    expect(page.locator("#figures strong").first).to_have_text("3")
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    page.get_by_role("button", name="Next round").click()
    expect(page.get_by_role("heading", name="Round 1")).to_be_visible(timeout=240_000)
    assert asked == ["12 questions are still open. Go on anyway?"]

    trained = service.admin.campaign().rounds[0].model.model_id
    for button, model_id in (("Promote", trained), ("Roll back", model.id)):
        page.get_by_role("button", name=button).click()
        expect(page.locator("#models tr", has_text="Served")).to_contain_text(model_id)
        assert service.platform.registry.served_id() == model_id
