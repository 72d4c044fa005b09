"""Who gets in, checked with plain HTTP."""

import http.client
import json
import logging
import re
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from datetime import timedelta
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
import urllib3

from endorank import errors
from endorank.access.audit import event_pages
from endorank.access.sessions import Sessions
from endorank.cli.ports import reserve, with_usable_ports
from endorank.platform import Platform
from endorank.settings import Settings
from endorank.store import schema
from endorank.studies.messages import Start
from endorank.web import views
from endorank.web.app import build_app
from endorank.web.guard import MAX_UPLOAD_BYTES
from endorank.web.server import WebServer
from support.pictures import captures, picture
from support.servers import free_port, program

ANYONE = {"GET /healthz", "GET /sign-in", "POST /api/sign-in"}
ANY_USER = {"GET /", "GET /api/session", "POST /api/sign-out"}
READING = {"GET /studies", "GET /studies/1", "GET /change", "GET /api/change"}
READING |= {f"GET /api/studies/{part}" for part in ("curve", "frame", "heat", "csv")}
LABELLING = {"GET /compare", "GET /grade", "GET /api/questions/1/frames/1"}
LABELLING |= {f"POST /api/questions/{part}" for part in ("lease", "1/answer", "1/undo")}
ALLOWED = {"rater": LABELLING, "viewer": READING, "system": READING | {"GET /upload", "POST /api/upload"}}


class Visitor:
    def __init__(self, settings):
        self.settings, self.cookie = settings, ""

    def ask(self, route, form=None, **headers):
        host, trusted = f"127.0.0.1:{self.settings.web_port}", self.settings.tls_cert
        connection = (
            http.client.HTTPSConnection(host, context=ssl.create_default_context(cafile=trusted))
            if trusted
            else http.client.HTTPConnection(host)
        )
        usual = {"origin": f"http://{host}", "cookie": self.cookie}
        usual["content-type"] = "application/x-www-form-urlencoded"
        headers = {name: value for name, value in (usual | headers).items() if value}
        connection.request(*route.split(), urlencode(form) if isinstance(form, dict) else form, headers)
        response = connection.getresponse()
        response.text = response.read().decode(errors="replace")
        connection.close()
        return response

    def sign_in(self, secret, **form):
        response = self.ask("POST /api/sign-in", {"secret": secret} | form)
        self.cookie = response.headers.get("set-cookie", "").partition(";")[0]
        return response


@pytest.fixture
def served():
    servers = []

    def serve(platform):
        servers.append(WebServer(platform))
        return Visitor(platform.settings)

    yield serve
    for server in servers:
        server.stop()


@pytest.fixture
def visitor(service, served):
    return served(service.platform)


def every_route(platform):
    paths = build_app(platform, None).openapi()["paths"]
    routes = {f"{verb.upper()} {re.sub('{.*?}', '1', path)}" for path in paths for verb in paths[path]}
    assert routes > ANYONE.union(ANY_USER, *ALLOWED.values())
    return sorted(routes - ANYONE, key=lambda route: route == "POST /api/sign-out")


def test_every_route_needs_a_session_whose_token_still_stands(any_service, served):
    visitor, users = served(any_service.platform), any_service.platform.users

    def assert_all_refused():
        for route in every_route(any_service.platform):
            response = visitor.ask(route)
            assert response.status == (401 if "/api/" in route else 303), route
            assert response.status == 401 or response.headers["location"].startswith("/sign-in?")

    assert_all_refused()
    assert visitor.ask("GET /healthz").status == visitor.ask("GET /sign-in").status == 200
    visitor.sign_in(any_service.token("admin-2", "admin"))
    assert visitor.ask("GET /campaign").status == 200
    users.revoke("admin-2", "admin")
    assert_all_refused()
    any_service.token("admin-2", "admin")  # a new token does not bring old sessions back
    assert_all_refused()


def test_each_role_reaches_its_own_routes_and_no_others(service, visitor):
    routes = every_route(service.platform)
    for role, allowed in (ALLOWED | {"admin": set(routes)}).items():
        visitor.sign_in(service.token(f"{role}-1", role))
        statuses = {route: visitor.ask(route).status for route in routes}
        assert {route for route in routes if statuses[route] != 403} == allowed | ANY_USER
        assert not {401, 500} & set(statuses.values())


def test_no_other_site_can_write(service, visitor):
    visitor.sign_in(service.token("admin-2", "admin"))
    writes = [route for route in [*every_route(service.platform), *ANYONE] if route.startswith("POST")]
    for origin in ("https://elsewhere.example", "http://127.0.0.1:1", "null", None):
        assert {visitor.ask(route, origin=origin).status for route in writes} == {403}


def test_a_link_works_once_and_no_secret_stands_in_for_another(any_service, served):
    visitor, sessions = served(any_service.platform), Sessions(any_service.platform.database)
    token = any_service.token("rater-1", "rater")
    link, expired, revoked = (sessions.link("rater-1", timedelta(hours=h), "admin") for h in (1, -1, 1))
    assert visitor.sign_in(expired).status == 401
    cookie = visitor.sign_in(link).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    name, session = visitor.cookie.split("=")
    assert visitor.ask("GET /compare").status == 200
    with any_service.platform.database.read() as sql:
        assert session not in str(sql.execute(schema.sessions.select()).all())

    for secret in (token, revoked):
        assert visitor.ask("GET /compare", cookie=f"{name}={secret}").status == 303
    for secret in (link, session):
        assert Visitor(visitor.settings).sign_in(secret).status == 401
    visitor.ask("POST /api/sign-out")
    assert visitor.ask("GET /compare").status == 303
    any_service.platform.users.revoke("rater-1", "admin")
    assert visitor.sign_in(revoked).status == visitor.sign_in(token).status == 401


def test_signing_in_leads_on_to_our_own_pages_only(service, visitor):
    token, wanted = service.token("viewer-1", "viewer"), "/studies/a%2Fb%3F?x=1"
    assert parse_qs(urlsplit(visitor.ask(f"GET {wanted}").headers["location"]).query) == {"next": [wanted]}
    assert json.loads(visitor.sign_in(token, next=wanted).text) == {"location": wanted}
    for foreign in ("//a.example", "/\\a.example", "/\t/a.example", "https://a.example", "javascript:1"):
        assert json.loads(visitor.sign_in(token, next=foreign).text) == {"location": "/"}


def test_the_command_prints_a_link_that_signs_in(service, visitor):
    assert "users link rater-1" in service.run("users", "add", "rater-1", "--role", "rater").stderr
    link = service.run("users", "link", "rater-1", web_url="https://pages.example/").stdout
    assert link.startswith("https://pages.example/sign-in#")
    visitor.sign_in(link)
    assert visitor.ask("GET /").headers["location"] == "/compare"
    assert "no user rater-2" in service.run("users", "link", "rater-2", status=1).stderr


def test_large_bodies_are_refused_unread(service, visitor):
    assert visitor.ask("POST /api/sign-in", **{"content-length": "1000000"}).status == 400
    assert visitor.ask("POST /api/sign-in", **{"transfer-encoding": "chunked"}).status == 400
    assert visitor.ask("POST /api/upload", **{"content-length": "1000000"}).status == 401
    visitor.sign_in(service.token("system-1", "system"))
    assert visitor.ask("POST /api/upload", **{"content-length": str(MAX_UPLOAD_BYTES + 1)}).status == 400


def test_a_failure_shows_no_traceback_and_the_log_holds_no_id(service, visitor, caplog):
    caplog.set_level(logging.INFO)
    service.admin.stream_study("private-study", captures(1))
    visitor.sign_in(token := service.token("viewer-1", "viewer"))
    with service.platform.database.write() as sql:
        sql.execute(schema.study_frames.update().values(flaw="damaged"))
    response = visitor.ask("GET /api/studies/curve?study=private-study")
    assert response.status == 500
    assert re.fullmatch(
        rf'{{"error":"Internal error[^"]* {response.headers["request-id"]}."}}', response.text
    )
    assert "default-src 'self'" in response.headers["content-security-policy"]
    assert response.headers["cache-control"] == "no-store"
    assert "sign_in" in caplog.text and "private-study" not in caplog.text and token not in caplog.text


def test_views_are_audited_but_not_for_every_frame(service, visitor, monkeypatch):
    def audited():
        events = [event for page in event_pages(service.platform.database) for event in page]
        return [(e.action, e.subject) for e in events if e.user == "viewer-1" and e.action != "signed in"]

    monkeypatch.setattr(views, "QUIET_SECONDS", 3600)
    service.admin.stream_study("s", captures(3))
    visitor.sign_in(service.token("viewer-1", "viewer"))
    for index, status in ((9, 404), (1, 200), (2, 200)):
        assert visitor.ask(f"GET /api/studies/frame?study=s&index={index}").status == status
        visitor.ask("GET /api/studies/curve?study=s")
    assert audited() == [("viewed study", "s"), ("viewed frame", "s #1")]
    monkeypatch.setattr(views, "QUIET_SECONDS", 0)
    visitor.ask("GET /api/studies/frame?study=s&index=2")
    visitor.ask("GET /api/studies/csv?study=s")
    assert audited()[2:] == [("viewed frame", "s #2"), ("exported study", "s")]


def test_other_machines_are_served_only_over_tls(settings, served, tmp_path):
    with pytest.raises(errors.InvalidInput, match="needs TLS"):
        served(Platform.in_process(settings.model_copy(update={"host": "0.0.0.0"})))
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *command.split(), "-out", cert, "-keyout", key], check=True)
    platform = Platform.in_process(
        settings.model_copy(update={"tls_cert": cert, "tls_key": key, "tls_ca": cert})
    )
    platform.users.add_first_admin(settings.admin_token_file)
    visitor = served(platform)
    cookie = visitor.sign_in(settings.admin_token_file.read_text()).headers["set-cookie"]
    assert cookie.startswith("__Host-") and "Secure" in cookie
    assert visitor.ask("GET /studies").status == 200
    with pytest.raises(errors.NotReady, match="port in use"):
        served(platform)


def test_a_reserved_port_is_left_to_the_server_that_names_it():
    address = "127.0.0.1", reserve("127.0.0.1")
    with socket.socket() as other, pytest.raises(OSError, match="in use"):
        other.bind(address)
    socket.create_server(address).close()


def test_a_taken_web_port_is_an_error_only_if_it_was_asked_for(monkeypatch):
    monkeypatch.setenv("ENDORANK_WEB_PORT", "")  # so that it is put back
    settings = Settings(port=free_port())
    with ExitStack() as stack:
        with suppress(OSError):  # it is taken already
            stack.enter_context(socket.create_server((settings.host, settings.web_port)))
        assert with_usable_ports(settings).web_port == Settings().web_port != settings.web_port
        with pytest.raises(errors.NotReady, match="--web-port"):
            with_usable_ports(Settings(port=free_port(), web_port=settings.web_port))


def test_an_upload_cannot_join_a_patients_study_or_store_a_day_that_breaks_listings(service, visitor):
    def upload(**fields):
        files = {"images": ("1.jpg", picture(0))}
        body, kind = urllib3.encode_multipart_formdata(fields | files)
        return visitor.ask("POST /api/upload", body, **{"content-type": kind})

    service.platform.studies.open(Start(study_id="study", patient_id="p"), "admin")
    visitor.sign_in(service.settings.admin_token_file.read_text())
    assert "with another patient id" in upload(study_id="study").text
    assert upload(study_id="far", day=str(2**31)).status == 400
    assert [info.frames_received for info in service.admin.studies()] == [0]
    assert json.loads(upload(study_id=" new ", patient_id=" ").text) == {"location": "/studies/new"}


def test_wrong_secrets_and_forbidden_pages_are_counted(service, settings):
    server, visitor = WebServer(service.platform), Visitor(settings)
    visitor.sign_in("guess")
    visitor.sign_in(service.token("rater-1", "rater"))
    visitor.ask("GET /studies")
    server.stop()
    deeds = {(event.user, event.action) for event in service.admin.audit_events()}
    assert deeds >= {("(unknown)", "gave a wrong token"), ("rater-1", "was forbidden a page")}


def test_a_page_left_open_gets_nothing_of_a_later_study_with_its_id(service, visitor):
    number = service.admin.stream_study("s", captures(1), patient_id="p").info.study_number
    service.admin.delete_study("s")
    service.admin.stream_study("s", captures(1), patient_id="q")
    visitor.sign_in(service.token("viewer-1", "viewer"))
    for part in ("curve", "frame", "csv"):
        asks = (f"GET /api/studies/{part}?study=s&index=0&number={asked}" for asked in (number, number + 1))
        assert [visitor.ask(route).status for route in asks] == [404, 200]
