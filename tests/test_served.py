"""Models behind OpenAI's chat API: a real server on loopback, and a mock for its failures."""

import json
import subprocess
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.request import urlopen

import pytest
from transformers import AutoModelForImageTextToText, AutoProcessor

import vda as package
from vda.datasets.pictures import open_picture
from vda.models.vlm import served

from helpers import (
    ENVIRONMENT,
    assert_refused,
    edit_params,
    free_port,
    rewrite,
    rows,
    run_in_process,
)
from made_up import answers, calls, table, write_sharegpt, write_test_set

KEY = "sk-not-a-real-key"
AS_THE_SERVER = "--precision", "float32"


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return write_test_set()


@pytest.fixture(scope="module")
def server(vlms):
    """The name of the tiny LLaVA, on `transformers serve`."""
    port, name = free_port(), vlms["llava"]
    command = "transformers", "serve", name, "--host", "127.0.0.1", "--port", str(port)
    quiet = {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=ENVIRONMENT | quiet, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                try:
                    urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except OSError:
                    time.sleep(0.5)
            yield f"{name}@http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.fixture
def mock(monkeypatch):
    """It gives each request what `respond` says: a status, and then a choice or an error."""
    monkeypatch.setattr(served, "RETRIES", 1)
    monkeypatch.setattr(served, "TIMEOUT", 2)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send(200, {"data": [{"id": "m", "root": http.root, "created": time.time()}]})

        def do_POST(self):
            http.asked.append(
                body := json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            )
            http.key = self.headers["Authorization"]
            status, content = http.respond(body, body["messages"][-1]["content"][-1]["text"])
            self.send(status, {"choices": [content]} if status == 200 else {"error": content})

        def send(self, status, content):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.asked, http.root, http.name = [], "a", f"m@http://127.0.0.1:{http.server_port}/v1"
        http.respond = lambda *_: fine()
        Thread(target=http.serve_forever, args=(0.05,), daemon=True).start()
        yield http
        http.shutdown()


def fine(text="No.", finish="stop", **more):
    return 200, {"message": {"content": text, **more}, "finish_reason": finish}


def test_a_model_answers_alike_directly_on_a_server_and_through_generate(server, vlms, data, vda):
    models = "--model", vlms["llava"], "--model", server
    flags = "--max-tokens", 5, "--limit", 2, "--prompt", "Be brief.", *AS_THE_SERVER
    assert vda("test", write_sharegpt(data), *models, *flags)[0] == 0
    one, other = ([record["written"] for record in records] for records in answers())
    assert one == other and len({*one}) > 2

    processor = AutoProcessor.from_pretrained(vlms["llava"])
    model, messages = AutoModelForImageTextToText.from_pretrained(vlms["llava"]), []
    for record in answers()[0][:3]:
        first = [{"type": "image", "image": open_picture(Path("set", record["image"]))}]
        text = "Be brief.\n" * (not messages) + record["question"]
        content = [*first * (not messages), {"type": "text", "text": text}]
        messages.append({"role": "user", "content": content})
        inputs = processor.apply_chat_template(
            messages,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        tokens = model.generate(**inputs, max_new_tokens=5)[0, inputs.input_ids.shape[1] :]
        assert processor.decode(tokens, True).strip() == record["written"]
        answer = record["true_answers"][0].capitalize() + "."
        messages.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})


def test_the_robustness_test_works_through_a_server(server, vlms, vda):
    flags = "--histories", "--limit", 2, "--max-tokens", 3, *AS_THE_SERVER
    status, _, said = vda("test", "set", "--model", vlms["llava"], "--model", server, *flags)
    assert status == 0, said
    found = answers("results/histories")
    one, other = ([(r["history_kind"], r.get("written")) for r in some] for some in found)
    assert one == other and len(one) == 2 * 9


def test_failures_are_retried_counted_left_out_and_asked_again(mock, vda):
    def respond(body, question):
        if "colour" in question:  # the second attempt succeeds
            return fine() if mock.asked.count(body) > 1 else (429, {"message": "slow down"})
        return (500, {"message": f"bad {KEY}"}) if "many" in question else fine()

    mock.respond = respond
    status, _, said = vda("test", "set", "--model", mock.name)
    assert (status, mock.key) == (1, f"Bearer {KEY}")
    assert "24 requests to make" in said and "8 of 24 requests failed" in said
    assert [table()[0][key] for key in ("score", "count", "failed")] == ["43.75", "16", "8"]
    written = [path.read_bytes() for path in Path("results").rglob("*") if path.is_file()]
    assert KEY not in said and not any(KEY.encode() in content for content in written)

    mock.respond, mock.asked[:] = lambda *_: fine(), []
    assert (vda("test", "set", "--model", mock.name)[0], len(mock.asked)) == (0, 8)
    assert (vda("test", "set", "--model", mock.name)[0], len(mock.asked)) == (0, 8)
    mock.root = "b"  # another model under the same name
    assert (vda("test", "set", "--model", mock.name)[0], len(mock.asked)) == (0, 8 + 24)


def test_two_models_on_one_server_share_no_replies(mock, vda):
    mock.respond = lambda body, _: fine("No." if body["model"] == "m" else "Maybe.")
    assert vda("test", "set", "--model", mock.name)[0] == 0
    assert vda("test", "set", "--model", f"other-{mock.name}")[0] == 0
    assert (len(mock.asked), table()[0]["score"], len(answers())) == (48, "0.00", 1)


def test_a_refusal_and_a_cut_answer_are_shown_and_asked_again(mock, vda):
    replies = {"What": fine(None, refusal="I cannot."), "How": fine("It is", "length")}
    mock.respond = lambda _, question: replies.get(
        question.split()[0], fine("<think>Yes</think>No")
    )
    status, _, said = vda("test", "set", "--model", mock.name)
    assert status == 0 and "8 of 24 requests were refused" in said
    found = [table()[0][key] for key in ("score", "count", "refused", "cut_off")]
    assert found == [f"{700 / 24:.2f}", "24", "8", "8"]
    assert "16 requests to make" in vda("test", "set", "--model", mock.name)[2]


@pytest.mark.parametrize(
    ("respond", "reason"),
    [
        (lambda *_: time.sleep(3) or fine(), "timed out"),
        (lambda *_: fine(None, "length", reasoning_content="Hmm"), "raise --max-tokens"),
        (lambda *_: (307, {"message": "moved"}), "307"),
    ],
)
def test_with_no_answer_at_all_there_is_no_score(mock, vda, respond, reason):
    mock.respond = respond
    status, _, said = vda("test", "set", "--model", mock.name, "--limit", 1)
    assert status == 1 and reason in said.splitlines()[-1]
    assert len(mock.asked) <= 2 and not Path("results/scores.csv").exists()


def test_a_server_that_keeps_failing_is_left_alone(mock, vda, monkeypatch):
    monkeypatch.setattr(served, "GIVE_UP_AFTER", 3)
    mock.respond = lambda *_: (500, {"message": "down"})
    assert vda("test", "set", "--model", mock.name, "--parallel", 1)[0] == 1
    assert len(mock.asked) == 3 * 2


def test_an_option_that_a_server_refuses_is_left_out(mock, vda):
    def respond(body, _):
        unknown = [key for key in ("max_tokens", "chat_template_kwargs") if key in body]
        return (400, {"message": f"Unsupported parameter: '{unknown[0]}'"}) if unknown else fine()

    mock.respond = respond
    assert vda("test", "set", "--model", mock.name)[0] == 0
    assert (mock.asked[-1]["max_completion_tokens"], mock.asked[-1]["temperature"]) == (100, 0)


def test_no_server_and_a_wrong_key_get_one_message(mock, vda):
    assert_refused(
        vda("test", "set", "--model", f"m@http://127.0.0.1:{free_port()}/v1"), "No server"
    )
    mock.respond = lambda *_: (401, {"message": "no"})
    status, _, said = vda("test", "set", "--model", mock.name)
    assert status == 2 and "Set OPENAI_API_KEY" in said


def test_a_served_model_and_a_function_are_rows_of_the_tables(server, data, vda, monkeypatch):
    Path("set/test.csv").rename("set/questions.csv")
    write_sharegpt(data)
    assert vda("init", "p", "--data", "set")[0] == 0
    Path("made.py").rename("p/made.py")
    monkeypatch.chdir(project := Path("p").absolute())
    both = ["vlm-served", "vlm-mine"]
    overrides = {both[0]: {"vlm": server, "max_tokens": 2}, both[1]: {"vlm": "made.py:looks"}}
    changes = {
        "sweep.vqa_models": both,
        "sweep.from_scratch": [*both],
        "model.overrides": overrides,
    }
    changes |= {"sweep.gammas": [], "sweep.transferred": [], "stages.vqa_figures": []}
    edit_params(project, changes | {"regions.extractor": "none", "stages.shards": []})
    run_in_process(vda)
    for name, column in ("table1", "v2_overall"), ("table2", "written"), ("table3", "written"):
        first, second, _ = rows(project, f"{name}.csv")
        assert (second["model"], second[column], second.get("mrr", "")) == (
            "vlm-mine",
            "100.00",
            "",
        )
        assert float(first[column]) < 50 and first["pretrained"] == "yes"
    assert float(first["written_cut_off"]) > 0
    found = {r["history"]: r for r in rows(project, "histories.csv") if r["model"] == "vlm-mine"}
    assert (found["false"]["flipped"], found["told"]["written"]) == ("0.00", "0.00")
    assert (
        "nan"
        not in (project / "reports/index.html")
        .read_text()
        .split('<h2 id="tables"')[1]
        .split("<h2")[0]
    )
    assert "accuracy" in vda("compare", "dialog/vlm-mine", "dialog/vlm-served")[1]

    calls()
    assert vda("status")[0] == 0
    rewrite("made.py", '"Nothing."', '"None."')
    stale = vda("status")[1]
    assert "vlm-mine" in stale and "vlm-served" not in stale
    with pytest.raises(package.InputError, match="may neither run code nor send"):
        package.load("data/models/dialog/vlm-mine/seed0")
    edit_params(project, {"sweep.from_scratch": ["vlm-mine-tuned"]})
    assert_refused(vda("recipes"), "can neither be tuned")
