"""What a scheduled job has around it: keyed feeds, and readers with a mailbox and a webhook."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd

from tests.commands.monitor.months import audited, first_months, month
from tests.report.mail.servers import parsed

SECRET = "s3cr3t-token"
SMALL = {"m": {"type": "lightgbm", "params": {"n_estimators": 20, "num_leaves": 6}}}


def keyed(frame, prefix):
    """Return the rows with an id each."""
    return frame.assign(id=[f"{prefix}-{number}" for number in range(len(frame))])


def loans(number, rows=900, **options):
    """Return a month of loans with ids. Month 12 is January 2021, the first after the audit."""
    return keyed(month(number, rows, **options), f"m{number}")


def keyed_audit(folder, frame=None, data=None, **config):
    """Audit the year 2020 with ids, and return the run's folder."""
    folder.mkdir(parents=True, exist_ok=True)
    frame = keyed(first_months(12, 400), "dev") if frame is None else frame
    defaults = {"models": SMALL, "resamples": 50, "checks": {}}
    return audited(folder, frame, data={"id": "id"} | (data or {}), **defaults | config)


def periods_of(run):
    """Return a monitoring run's periods by their first days."""
    (model,) = run.results["models"].values()
    return {period["start"]: period for period in model["watch"]["periods"]}


def outcomes(*frames):
    """Return the ids and the outcomes of some rows, in another order."""
    return pd.concat(frames)[["id", "y"]].sample(frac=1, random_state=0)


def subjects(mailbox):
    """Return the subject of each message that has arrived."""
    return [parsed(envelope.content)["Subject"] for envelope in mailbox.received]


class Hook:
    """What a webhook has accepted, and the statuses with which it first refuses."""

    def __init__(self):
        self.url = None
        self.received = []
        self.refusals = []
        self.calls = 0


@contextmanager
def webhook_server():
    """Run a webhook on loopback, and yield its `Hook`."""
    hook = Hook()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            document = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            hook.calls += 1
            status = hook.refusals.pop(0) if hook.refusals else 200
            if status == 200:
                hook.received.append(document)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hook.url = f"http://127.0.0.1:{server.server_port}/hooks/{SECRET}"
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02})
        thread.start()
        try:
            yield hook
        finally:
            server.shutdown()
            thread.join()
