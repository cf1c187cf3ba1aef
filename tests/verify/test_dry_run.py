"""What running an application's handlers with no input finds, and what it must not take for a fault."""

import textwrap

import pytest
from support.dry_runs import error_of
from support.images import observed, results, unique

from imgkit import api
from imgkit.guest.probe.run import dry_run

HEAD = "import argparse, functools, json, os, pathlib, pickle, subprocess, sys, time, zoneinfo\n"
FASTAPI = "from fastapi import *\napp = FastAPI()\n"
FLASK = "from flask import *\napp = Flask(__name__)\n"
# A pickle of a class that its module no longer has.
STALE = b"cjson\nGone\n."


@pytest.fixture
def found(tmp_path, monkeypatch):
    """The error that counts, if any."""
    (tmp_path / "model.pkl").write_bytes(STALE)
    (tmp_path / "vocab.txt").symlink_to("../blobs/1")

    def run(source, packages=(), script="", command="uvicorn"):
        return error_of(tmp_path, monkeypatch, HEAD + source, packages, script, command)

    return run


def job(body):
    start = "def main():\n    args = argparse.ArgumentParser().parse_args()\n    rows = open(args.data).readlines()\n"
    return start + textwrap.indent(body, "    ") + "\nif __name__ == '__main__':\n    main()\n"


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("print(rows[0], zoneinfo.ZoneInfo('Mars/Olympus'))", "ZoneInfoNotFoundError"),
        ("import locale\nname = 'xx_XX'\nlocale.setlocale(locale.LC_ALL, name)", "locale setting: 'xx_XX'"),
        ("model = pickle.load(open('model.pkl', 'rb'))", "Can't get attribute 'Gone'"),
        ("labels = (pathlib.Path(__file__).parent / 'labels.json').read_text()", "labels.json"),
        ("words = open('vocab.txt')\nprint('vocab.txt')", "vocab.txt"),
        ("if len(sys.argv) < 2:\n    sys.exit(2)\nprint(sys.argv[1])\n__import__('absent')", "'absent'"),
        ("try:\n    open('labels.json')\nexcept Exception as error:\n    raise RuntimeError(error)", "labels.json"),
        ("try:\n    __import__('absent')\nexcept ValueError:\n    pass", "'absent'"),
        ("for number, row in enumerate(rows):\n    print(float(row), zoneinfo.ZoneInfo('Mars/Olympus'))", "ZoneInfo"),
        ("with open(args.out, 'w') as out, open(out.name) as again:\n    __import__('absent')", "'absent'"),
        ("for path in pathlib.Path('/data').glob('*.wav'):\n    __import__('absent')", "'absent'"),
        ("def work(a, b):\n    import absent\nwork(**args.options)", "'absent'"),
        ("json.JSONDecoder(proxies=os.environ['SOME_API_KEY'])", "unexpected keyword argument"),
        ("while True:\n    time.sleep(600)\n    subprocess.run(['no-such-program'])", "no-such-program"),
        ("def work(row):\n    import absent\nprint([work(row.strip()) for row in rows])", "'absent'"),
        ("pickle.load(open(os.getenv('MODEL', './model.pkl'), 'rb'))", "Can't get attribute 'Gone'"),
        ("import tempfile\ntempfile._candidate_tempdir_list = list\ntempfile.mkdtemp()", "No usable temporary"),
        ("json.JSONDecoder(host=os.environ['DB_HOST'], user=os.environ['DB_USER'])", "unexpected keyword argument"),
        ("while True:\n    item = rows.pop()\n    if item:\n        import absent", "'absent'"),
        ("subprocess.run('no-such-program -v', shell=True, check=True)", "no-such-program: not found"),
        ("subprocess.run(f'no-such-program -i {args.data}', shell=True, check=True)", "no-such-program: not found"),
        ("subprocess.run(['no-such-' + 'program', args.data])", "no-such-program"),
        ("if not rows:\n    return\nimport absent", "'absent'"),
        ("json.dump(rows)", "missing 1 required positional argument"),
        ("if not isinstance(rows, list):\n    sys.exit(2)\nimport absent", "'absent'"),
        ("def work(row):\n    import absent\nprint(list(map(work, rows)))", "'absent'"),
    ],
)
def test_a_job_fails_on_what_does_not_depend_on_its_arguments(found, body, error):
    assert error in found(job(body))


@pytest.mark.parametrize(
    "body",
    [
        "print(rows[0], zoneinfo.ZoneInfo(args.zone), open(f'{args.folder}/a.json'), __import__(args.plugin))",
        "def load():\n    return open('labels.json')\ntry:\n    load()\nexcept OSError:\n    pass",
        "try:\n    int(rows)\nexcept TypeError:\n    import absent",
        "if os.path.exists('labels.json'):\n    open('labels.json')",
        "if args.plugin is not None:\n    import absent",
        "if not args.fast:\n    return\nimport absent",
        "if os.getenv('FAST', '0') == '1':\n    import absent",
        "def require():\n    raise RuntimeError('turned off')\nrequire()\nimport absent",
        "sys.path.insert(0, str(args.plugins))\nimport absent",
        "open(os.environ.get('LABELS', 'labels.json'))",
        "MADE = 'made.json'\nif rows:\n    json.dump(rows, open(MADE, 'w'))\nopen(MADE)",
        "open('out/result.csv', 'w')",
        "open('config.yaml')",
        "if os.getenv('WANDB_API_KEY'):\n    import absent",
        "try:\n    os.environ['SOME_TOKEN']\nexcept KeyError:\n    return\nimport absent",
        "json.model = int(rows)\njson.model",
        "def work(a, /): pass\nwork(int(rows))",
        "if not args.enabled:\n    raise RuntimeError(501)\nimport absent",
        "for plugin in []:\n    import absent",
        "print(int(rows), args.fast and __import__('absent'))",
        "open('/models/tiny/vocab.json')",
        "subprocess.run(['nvidia-smi'])",
        "print('sh: 1: a: not found', file=sys.stderr, flush=True)\nsubprocess.run(['false'], check=True)",
        "while True:\n    fast = args.fast\n    if args.plugin:\n        import absent",
        "sys.path.append(os.getenv('PLUGINS', '/opt/plugins'))\nimport absent",
        "def work(row):\n    import absent\nprint([work(row) for row in rows if args.fast])",
        "import importlib\nimportlib.import_module(args.plugin)",
        "args.store.download_all()\nopen('labels.json')",
        "more = []\nif args.fast:\n    more.append(1)\nos.path.relpath(*more)",
        "if len([row for row in rows]) == 1:\n    import absent",
        "if json.load(open(args.data))['fast']:\n    import absent",
        "def work(row):\n    if row != 'known':\n        import absent\nprint(sorted(rows, key=work))",
        "import sqlite3\nsqlite3.connect(':memory:').execute(args.query)",
        "seen = set()\nseen.add(args.plugin)\nfor each in seen:\n    __import__(each)",
        "open(f'{args.name}.json', 'w').write(str(rows))",
    ],
)
def test_what_its_input_its_cluster_or_its_own_care_explains_is_no_fault(found, body):
    assert found(job(body)) == ""


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("library.split(rows[0].strip())", "'absent'"),
        ("library.chat([{'content': rows}], 1)", "'absent'"),
        ("library.split(rows[0], engine=args.engine)", ""),
        ("library.play(rows[0])", "no-such-program"),
        ("library.decode(args.data)", ""),
        ("library.tables(args.data)", "no-such-program"),
        ("library.split(open('/data/a.txt').read())", "'absent'"),
        ("library.split(args.text or 'none')", "'absent'"),
        ("library.read(args.data).export('mp3')", "no-such-program"),
        ("library.read(args.data).export('wav')", ""),
        ("library.read(args.data).export(kind=args.kind)", ""),
        ("sound, rate = library.read(args.data).parts()\nlibrary.resample(sound)", "'absent'"),
        ("library.crash(rows[0])\nimport absent", "'absent'"),
        ("library.Client(url=os.environ['LLM_URL'])", "unexpected keyword"),
        ("library.load('model.pkl', input_names=[])", "too new"),
        ("library.connect('absent://' + os.environ['HOST'] + '/a')", "'absent'"),
        ("library.connect(f'absent://{args.host}/a')", "'absent'"),
        ("library.connect(f'json://{args.host}/a')", ""),
        ("library.connect(f'{args.scheme}://db/a')", ""),
        ("print([library.split(row) for row in rows])", "'absent'"),
        ("library.load('model.pkl')", "too new"),
        ("library.load('model.pkl', device='cuda')", ""),
        ("library.load('/models/a.bin')", ""),
        ("subprocess.run(['cp', args.data, 'made.bin'], check=True)\nlibrary.load('made.bin')", ""),
        ("try:\n    library.split(rows[0])\nexcept ImportError:\n    pass", ""),
    ],
)
def test_a_library_that_loads_a_part_only_for_real_input_gets_a_sample(found, tmp_path, call, error):
    (tmp_path / "library.py").write_text(
        "import subprocess\n"
        "def split(text, engine=None): return text.strip() and __import__('absent')\n"
        "def chat(messages, most): return split(messages[0]['content'])\n"
        "def decode(path): return play(path) if not path.endswith('.wav') else read(path)\n"
        "def tables(path): return open(path) and play('a')\n"
        "def read(path): return Sound(__import__('wave').open(path))\n"
        "def resample(sound): return sound.samples and __import__('absent')\n"
        "def crash(text): return text.strip() and __import__('os').abort()\n"
        "def Client(url): return url.strip() and Sound(__import__('os').getenv('A_API_KEY')[0], proxies=1)\n"
        "class Sound:\n def __init__(self, samples): self.samples = samples\n def parts(self): return self, 1\n"
        " def export(self, kind): return kind == 'wav' or play('a')\n"
        "def load(path, **options): raise RuntimeError('the model is too new')\n"
        "def connect(url): return __import__(url.partition(':')[0])\n"
        "def play(path): subprocess.run(['no-such-program', path.strip()])\n"
    )
    said = found(job(f"import library\n{call}"))
    assert (error in said, bool(said)) == (True, bool(error))


@pytest.mark.parametrize("script", ["envsubst < template > labels.json", "pip install -r plugins.txt"])
def test_an_entrypoint_may_make_what_is_absent(found, script):
    assert [bool(found(job("open('labels.json')"), script=each)) for each in (script, "exec $@")] == [False, True]


def test_the_folder_for_metrics_must_be_made(found, monkeypatch):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", "/metrics")
    source = job("open('/metrics/counter_7.db', 'a+b')")
    assert [bool(found(source, script=each)) for each in ("mkdir /metrics", "")] == [False, True]


@pytest.mark.parametrize(("folder", "fails"), [("/tmp/imgkit-no-metrics", True), (".", False)])
def test_the_folder_for_metrics_is_needed_though_only_a_request_has_their_labels(found, monkeypatch, folder, fails):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", folder)
    source = job("import prometheus_client\nprometheus_client.Counter('a', 'a', ['b']).labels(rows[0]).inc()")
    assert bool(found(source, ("prometheus-client",))) == fails


SERVERS = {
    "a dependency": (
        FASTAPI
        + "@functools.cache\ndef model(): return open(%r, 'rb')\n"
        + "@app.post('/a')\nasync def a(body: dict, m=Depends(model)): return body['x']",
        "labels.json",
        "model.pkl",
    ),
    "a name that start-up sets": (
        FASTAPI
        + "@app.on_event('startup')\ndef start():\n global zone\n zone = %r\n"
        + "@app.post('/a')\nasync def a(r: Request):\n body = await r.json()\n return body, __import__(zone)",
        "absent",
        "json",
    ),
    "a template, past a refusal of bad input": (
        FLASK
        + "@app.post('/a')\ndef a():\n if 'x' not in request.json:\n  return 'no', 400\n"
        + " return render_template(%r)\napp.jinja_loader = __import__('jinja2').DictLoader({'b.html': ''})",
        "a.html",
        "b.html",
    ),
    "a route that is meant to fail": (FLASK + "@app.post(%r)\ndef a(): import absent", "/a", "/crash"),
    "a subcommand that is not the image's": (
        "import click\napp = click.Group()\n@app.command()\ndef %s(): import absent\n@app.command()\ndef other(): pass",
        "uvicorn",
        "train",
    ),
    "a gRPC method": (
        "class Scorer:\n def __init__(self, port): self.name = %r\n def load(self): return __import__(self.name)\n"
        " def Score(self, request, context): return self.load().dumps(request.x)",
        "absent",
        "json",
    ),
    "a function that is given to a router": (
        FASTAPI + "async def a(body: dict): import %s\napp.add_api_route('/a', a, methods=['POST'])",
        "absent",
        "json",
    ),
    "a form with no parser": (FASTAPI + "@app.post('/a')\nasync def a(r: Request): await r.%s()", "form", "json"),
    "a function that is given to an interface": (
        "def Interface(fn): pass\ndef a(text): import %s\napp = Interface(fn=a)",
        "absent",
        "json",
    ),
    "a method named post": ("class Scores:\n def post(self): import %s", "absent", "json"),
    "an async view with no asgiref": (FLASK + "@app.post('/a')\n%s a(): pass", "async def", "def"),
    "a WebSocket with no library": (FASTAPI + "@app.%s('/a')\nasync def a(): pass", "websocket", "get"),
}


@pytest.mark.parametrize("name", SERVERS)
@pytest.mark.one_in(3)
def test_a_handler_and_its_sound_twin(found, name):
    source, *twins = SERVERS[name]
    assert [bool(found(source % each, ("fastapi", "flask", "uvicorn"))) for each in twins] == [True, False]


@pytest.mark.slow
def test_a_data_frame_needs_the_library_for_its_format(found):
    sources = (job(f"import pandas\npandas.read_csv(args.data).to_{kind}(args.out)") for kind in ("parquet", "csv"))
    assert ["pyarrow" in found(each, ("pandas",)) for each in sources] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("pandas.DataFrame().append({'a': rows})", "no attribute 'append'"),
        ("for name, _ in pandas.read_csv(args.data)['score'].iteritems():\n    pass", "no attribute 'iteritems'"),
        ("pandas.read_csv(args.data).dropna().append(rows)", "no attribute 'append'"),
        ("import numpy\nnumpy.asarray(rows).tostring()", "no attribute 'tostring'"),
        ("pandas.read_csv(args.data)['text'].unique().dropna()", ""),
        ("pandas.read_excel(args.data)", "openpyxl"),
        ("pandas.concat(pandas.read_csv(each) for each in args.files).fillna(method='ffill')", "'method'"),
        ("pandas.concat(pandas.read_csv(each) for each in args.files).ffill()", ""),
        ("pandas.read_csv(args.data).score.mean()", ""),
        ("pandas.read_csv(args.data)[args.columns].iterrows()", ""),
        ("pandas.read_csv(args.data, chunksize=args.size).head()", ""),
        ("pandas.read_csv(args.data)['text'].iloc[0].lower()", ""),
        ("pandas.read_csv(args.data)['text'].str.lower().tolist()", ""),
        ("pandas.DataFrame().score.mean()", ""),
    ],
)
def test_a_method_must_be_one_that_the_installed_release_has(found, body, error):
    said = found(job(f"import pandas\n{body}"), ("pandas",))
    assert (error in said, bool(said)) == (True, bool(error))


@pytest.mark.slow
def test_a_dataset_needs_a_library_for_netcdf(found):
    source = job("import xarray\nargs.dataset.to_netcdf(args.out)")
    assert [bool(found(source, each)) for each in (("xarray",), ("xarray", "scipy"))] == [True, False]


@pytest.mark.slow
def test_a_chat_template_needs_jinja(found):
    source = job("import transformers\nargs.tokenizer.apply_chat_template(rows)")
    hiding = ("sys.modules['jinja2'] = None\n", "")
    assert ["jinja2" in found(each + source, ("transformers", "jinja2")) for each in hiding] == [True, False]


@pytest.mark.slow
def test_a_device_map_needs_accelerate(found):
    source = job("import transformers\nargs.kind.from_pretrained(args.model, device_map=%r)")
    assert ["accelerate" in found(source % each, ("transformers", "jinja2")) for each in ("auto", None)] == [
        True,
        False,
    ]


@pytest.mark.slow
def test_an_estimator_must_work_with_the_release_that_loads_it(found):
    source = "import sklearn.impute as a\nmodel = a.SimpleImputer().fit([[0.0, 1.0]])\n%s\nmodel.transform([rows])"
    said = [found(job(source % each), ("scikit-learn",)) for each in ("del model.indicator_, model.strategy", "")]
    assert ("object has no attribute" in said[0], said[1]) == (True, "")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["linear_model.LogisticRegression", "neighbors.KNeighborsClassifier", "svm.SVC"])
@pytest.mark.parametrize("labels", ["[0] * 4", "[0, 1] * 2"])
def test_an_estimator_that_only_samples_have_fitted_shows_nothing(found, kind, labels):
    source = f"import numpy, sklearn.{kind.partition('.')[0]}\nmodel = sklearn.{kind}()\n"
    source += f"model.fit(numpy.loadtxt(args.data, delimiter=',', skiprows=1), {labels})\nmodel.predict([[args.a]])"
    assert found(job(source), ("scikit-learn",)) == ""


@pytest.mark.slow
def test_a_row_must_have_as_many_features_as_its_model(found):
    source = "import sklearn.preprocessing as a\na.StandardScaler().fit([[0.0, 1.0]]).transform([[%s]])"
    said = [found(job(source % each), ("scikit-learn",)) for each in ("args.a", "args.a, args.b")]
    assert ("has 1 features" in said[0], said[1]) == (True, "")


@pytest.mark.slow
def test_an_onnx_model_must_be_fed_by_the_name_of_its_input(found):
    source = "import onnxruntime.datasets\nmodel = onnxruntime.datasets.get_example('sigmoid.onnx')\n"
    source += "onnxruntime.InferenceSession(model).run(None, {%r: rows})"
    assert [bool(found(job(source % each), ("onnxruntime",))) for each in ("input", "x")] == [True, False]


@pytest.mark.slow
def test_passlib_needs_a_bcrypt_that_it_knows(found):
    source = job(
        "from passlib.context import CryptContext\nhashes = CryptContext(['bcrypt'])\nhashes.hash(args.password)"
    )
    assert [bool(found(source, ("passlib==1.7.4", each))) for each in ("bcrypt==5.0.0", "bcrypt==4.0.1")] == [
        True,
        False,
    ]


@pytest.mark.slow
def test_a_package_in_a_folder_of_pythonpath_is_imported_as_a_library(project, python):
    def trial(text):
        steps = [
            {"run": "mkdir -p /v/lib /v/lib-1.dist-info; echo lib/__init__.py,, > /v/lib-1.dist-info/RECORD"},
            {"run": f"echo '{text}' > /v/lib/__init__.py"},
            {"file": {"to": "/app/main.py", "from": "main.py"}},
        ]
        keys = {"steps": steps, "env": {"PYTHONPATH": "/v"}, "cmd": ["python3", "/app/main.py"]}
        main = "import sys\ndef main():\n    print(sys.argv[1])\n    import lib\nmain()"
        recipe = project.load(name=unique(), base=python, files={"main.py": main}, **keys)
        return api.build([recipe])[0].report.trial.outcome

    assert [trial(each) for each in ("from . import _compiled", "pass")] == ["failed", "incomplete"]


def test_a_default_that_is_a_file_of_the_image_is_used(found):
    source = (
        "p = argparse.ArgumentParser()\np.add_argument('-m', default=%r)\npickle.load(open(p.parse_args().m, 'rb'))"
    )
    assert [bool(found(source % each)) for each in ("model.pkl", "other.pkl")] == [True, False]


def trial_of(project, base, files, cmd, steps=(), **keys):
    steps = [*({"file": {"to": f"/app/{name}", "from": name}} for name in files), *steps]
    recipe = project.load(name=unique(), base=base, files=files, steps=steps, cmd=cmd, workdir="/app", **keys)
    return api.build([recipe])[0].report.trial


@pytest.mark.parametrize("start", ["", "print(sys.argv[1])\n"], ids=["trial", "dry-run"])
@pytest.mark.one_in(2)
def test_a_model_that_the_image_has_elsewhere_was_not_meant_to_be_mounted(project, python, start):
    files, cmd = {"main.py": f"import sys\n{start}open('/models/scorer.pkl')"}, ["python3", "main.py"]
    tried = [trial_of(project, python, files | {each: "x"}, cmd) for each in ("scorer.pkl", "test-data/scorer.pkl")]
    assert [each.outcome for each in tried] == ["failed", "incomplete"]
    assert "The image has that file at /app/scorer.pkl" in tried[0].supply


@pytest.mark.slow
def test_the_python_that_really_ran_gets_a_dry_run_where_reading_does_not_find_it(project, python):
    main = "import sys, zoneinfo\nprint(sys.argv[1])\nzoneinfo.ZoneInfo('Mars/Olympus')"
    trial = trial_of(project, python, {"main.py": main}, ["sh", "-c", 'eval "$(echo python3 main.py)"'])
    assert (trial.outcome, "ZoneInfoNotFoundError" in trial.cause) == ("failed", True), trial


def test_a_command_that_only_shows_its_help_gets_a_dry_run(project, python):
    main = "import argparse, zoneinfo\nargparse.ArgumentParser().parse_args()\nzoneinfo.ZoneInfo('Mars/Olympus')"
    assert trial_of(project, python, {"main.py": main}, ["python3", "main.py", "--help"]).outcome == "failed"


@pytest.mark.slow
def test_a_library_may_import_one_of_the_applications_modules(project, python):
    files = {"main.py": "import os\nos.environ['DATA']\nimport own, framework", "own.py": ""}
    steps = ({"run": f"echo 'import {each}' > /usr/lib/python3/dist-packages/framework.py"} for each in ("own", "gone"))
    tried = (trial_of(project, python, files, ["python3", "main.py"], [each]) for each in steps)
    assert [each.outcome for each in tried] == ["incomplete", "failed"]


@pytest.mark.slow
@pytest.mark.parametrize("of", ["task", "result"])
def test_a_celery_worker_needs_its_serializer(found, of):
    source = f"import celery\napp = celery.Celery(backend=os.environ['STORE'])\napp.conf.update({of}_serializer=%r)\n"
    source += "@app.task\ndef embed(text): pass"
    assert [bool(found(source % each, ("celery",), command="worker")) for each in ("msgpack", "json")] == [True, False]


@pytest.mark.slow
def test_djangos_views_are_found_through_its_settings(project, python):
    def outcome(module):
        files = {
            "settings.py": "SECRET_KEY = 'a'; ALLOWED_HOSTS = ['*']; ROOT_URLCONF = 'urls'",
            "wsgi.py": "from django.core.wsgi import get_wsgi_application\napplication = get_wsgi_application()",
            "urls.py": f"from django.urls import path\ndef a(request): __import__({module!r})\n"
            "urlpatterns = [path('a', a)]",
            "gunicorn.conf.py": "bind = '0.0.0.0:8000'",
        }
        cmd, steps = ["gunicorn", "-c", "gunicorn.conf.py", "wsgi"], [{"pip": ["django", "gunicorn"]}]
        return trial_of(project, python, files, cmd, steps, env={"DJANGO_SETTINGS_MODULE": "settings"}).outcome

    assert [outcome("absent"), outcome("json")] == ["failed", "ran"]


@pytest.mark.slow
@pytest.mark.parametrize("cmd", ["gunicorn", "flask --app api run -h 0.0.0.0", "uwsgi --ini uwsgi.ini"])
def test_an_application_that_only_its_servers_settings_name_gets_its_dry_run(project, python, cmd):
    def outcome(module):
        source = "import flask\ndef create_app():\n    app = flask.Flask('a')\n    @app.post('/a')\n"
        files = {
            "api.py": f"{source}    def a(): __import__({module!r})\n    return app\n",
            "wsgi.py": "import api\napplication = api.create_app()",
            "gunicorn.conf.py": "bind = '0.0.0.0:8000'\nwsgi_app = 'api:create_app()'",
            "uwsgi.ini": "[uwsgi]\nplugins = python3\nhttp-socket = :8000\nmodule = wsgi",
        }
        steps = [{"apt": ["python3-flask", "gunicorn", "uwsgi-core", "uwsgi-plugin-python3"]}]
        return trial_of(project, python, files, cmd.split(), steps).outcome

    assert [outcome("absent"), outcome("json")] == ["failed", "ran"]


@pytest.mark.parametrize(("module", "outcome"), [("absent", "failed"), ("json", "ran")])
@pytest.mark.slow
def test_a_server_behind_an_installed_wrapper_gets_its_dry_run(project, python, module, outcome):
    files = {"api.py": f"{FLASK}@app.post('/a')\ndef a(): __import__({module!r})", ".env": "A=1"}
    cmd, steps = (
        ["dotenv", "run", "gunicorn", "-b", ":8000", "api:app"],
        [{"pip": ["flask", "gunicorn", "python-dotenv"]}],
    )
    assert trial_of(project, python, files, cmd, steps).outcome == outcome


@pytest.mark.parametrize(("settings", "warns"), [("import sys; sys.path.append('/a')", True), ("", False)])
def test_a_server_that_gets_no_dry_run_says_so(project, python, settings, warns):
    files = {"api.py": "from wsgiref.simple_server import demo_app", "gunicorn.conf.py": settings}
    files["api.py"] += "\nclass Routes:\n    get = lambda path: print\n@Routes.get('/a')\ndef a(): pass"
    trial = trial_of(project, python, files, ["gunicorn", "-b", ":8000", "api:demo_app"], [{"pip": ["gunicorn"]}])
    assert (trial.outcome, any("no dry run" in each for each in trial.warnings)) == ("ran", warns)


@pytest.mark.slow
def test_a_verification_fails_on_a_database_that_its_user_cannot_make(project, python):
    def built(code, folder, **trial):
        source = job(f"import sqlite3\nsqlite3.connect('{folder}/log.db').execute('create table t (x)')")
        source = source.replace(".parse_args()", "\n    args.add_argument('data')\n    args = args.parse_args()")
        steps = [{"file": {"to": "/app/main.py", "from": "main.py"}}]
        keys = {"base": python, "steps": steps, "user": "10001", "cmd": ["python3", "/app/main.py"], "trial": trial}
        project.recipe(name=name, files={"main.py": HEAD + source}, **keys)
        return project.run("build", name, "--json", code=code).json[0]["report"]

    name = unique()
    said = observed(results(built(1, "/app"))["trial"])
    assert "in a dry run, main (/app/main.py, line" in said
    assert "Permission denied: '/app/log.db'" in said
    assert built(0, "/app", dry_run=False)["trial"]["outcome"] == built(0, "/tmp")["trial"]["outcome"] == "incomplete"


MODEL = "import numpy, sklearn.tree\nmodel = sklearn.tree.DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1])\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("server", "answer", "error"),
    [
        (FASTAPI, "{'label': model.predict([body.x])[0]}", "FastAPI cannot make JSON of a numpy.int64"),
        (FASTAPI, "{'label': numpy.argmax(model.predict_proba([body.x]))}", "numpy.int64"),
        (FASTAPI, "{'labels': model.predict([body.x])}", "numpy.ndarray"),
        (FASTAPI, "{'label': int(model.predict([body.x])[0]), 'p': model.predict_proba([body.x]).max()}", ""),
        (FASTAPI, "{'labels': model.predict([body.x]).tolist(), 'sum': numpy.sum(body.x)}", ""),
        (FLASK, "{'label': model.predict([body.x])[0]}, 200", "Flask cannot make JSON"),
        (FLASK, "jsonify(label=model.predict([body.x])[0])", "jsonify cannot make JSON"),
        (FLASK, "json.dumps({'label': model.predict([body.x])[0].item()})", ""),
        (FLASK, "__import__('json').dumps([model.predict([body.x])])", "json.dumps cannot make JSON"),
        (FLASK, "__import__('json').dumps([model.predict([body.x])], default=list)", ""),
    ],
)
def test_what_a_model_gives_must_fit_into_json(found, server, answer, error):
    source = f"{MODEL}{server}@app.post('/a')\ndef a(body: dict):\n return {answer}"
    said = found(source, ("scikit-learn", "fastapi", "flask"))
    assert (error in said, bool(said)) == (True, bool(error))


@pytest.mark.slow
def test_a_task_in_celerys_default_pool_can_start_no_process(found):
    source = "import celery, multiprocessing\napp = celery.Celery()\n@app.task\ndef embed(texts):\n"
    source += " with multiprocessing.Pool(1) as pool: return pool.map(len, texts)"
    said = [found(source, ("celery",), command=f"celery worker{each}") for each in ("", " -P threads")]
    assert ("daemonic" in said[0], said[1]) == (True, "")


@pytest.mark.parametrize(
    ("method", "last", "fails"),
    [("spawn", "main()", True), ("fork", "main()", False), ("spawn", "if __name__ == '__main__': main()", False)],
)
def test_a_script_whose_processes_import_it_again_must_guard_its_work(found, method, last, fails):
    source = "import multiprocessing\ndef main():\n print(sys.argv[1])\n"
    source += f" multiprocessing.get_context({method!r}).Process(target=print).start()\n{last}"
    assert ("runs the script again" in found(source)) == fails


def test_a_pool_starts_its_processes_though_its_work_is_unknown(found):
    source = "import concurrent.futures as a, multiprocessing\ncontext = multiprocessing.get_context('spawn')\n"
    assert "runs the script again" in found(source + "a.ProcessPoolExecutor(1, context).map(len, sys.argv[1:])")


def test_a_pass_says_which_handlers_were_called(project, python):
    main = "import sys\nclass Scores:\n    def post(self): pass\nprint(sys.argv[1])"
    sources = (main, "import sys\nprint(sys.argv[1])")
    tried = [trial_of(project, python, {"main.py": each}, ["python3", "main.py"]) for each in sources]
    assert [each.dry_run for each in tried] == [("Scores.post",), ("main.py",)]


@pytest.mark.slow
def test_a_module_that_the_image_has_elsewhere_was_not_meant_to_be_mounted(project, python):
    def built(files):
        steps = [{"file": {"to": f"/app/{name}", "from": name}} for name in files]
        keys = {"steps": steps, "cmd": ["python3", "/app/main.py"], "env": {"PYTHONPATH": "/opt/user-code"}}
        return api.build([project.load(name=unique(), base=python, files=files, **keys)])[0].report

    reports = [built({"main.py": "import handler", **more}) for more in ({}, {"src/handler.py": ""})]
    assert [(each.passed, each.trial.outcome) for each in reports] == [(True, "incomplete"), (False, "failed")]
    assert "The image has it at /app/src/handler.py" in reports[1].trial.supply


@pytest.mark.parametrize(("folder", "outcome"), [("uploads", "failed"), ("output", "incomplete")])
def test_a_user_must_be_able_to_write_an_empty_folder_of_the_application(project, python, folder, outcome):
    main = f"import pathlib, sys\n(pathlib.Path('/app/{folder}') / 'a').write_bytes(open(sys.argv[1], 'rb').read())"
    steps = [{"run": f"mkdir /app/{folder}"}]
    assert trial_of(project, python, {"main.py": main}, ["python3", "main.py"], steps, user="1000").outcome == outcome


def test_a_list_of_hosts_keeps_its_default(found):
    assert "'absent'" in found(job("if os.getenv('ALLOWED_HOSTS', 'a.example').split(','):\n    import absent"))


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("train.py", "python3 train.py"),
        ("config/a.ini", "python3 -c \"open('config/a.ini')\""),
    ],
    ids=["script", "settings"],
)
@pytest.mark.one_in(2)
def test_what_an_empty_folder_lacks_is_mounted_unless_the_image_or_its_context_has_it(project, python, path, command):
    def outcome(files, copy=""):
        files |= {"Dockerfile": f"FROM {python}\nWORKDIR /workspace\n{copy}\nCMD {command}\n"}
        report = api.build([project.load(name=unique(), files=files, dockerfile="Dockerfile")])[0].report
        return report.passed, report.trial.supply

    assert outcome({})[0]
    assert outcome({path: "#"}) == (False, f"The build context has {path}: copy it in, and check .dockerignore.")
    assert "The image has that file at /srv/" in outcome({path: "#"}, f"COPY {path} /srv/")[1]


CLICK = """import click
@click.group()
@click.pass_context
def app(context): context.obj = {'option': %r}
@app.command()
def plot(): import optional_extra
@app.command('run')
@click.pass_obj
def run_all(settings): json.JSONDecoder(**{settings['option']: 1})
app()
"""
SUBPARSERS = """def run(args):
    if args.dry_run: return
    json.JSONDecoder(**{args.option: 1})
def plot(args): import optional_extra
parser = argparse.ArgumentParser()
commands = parser.add_subparsers()
commands.add_parser('plot').set_defaults(function=plot)
one = commands.add_parser('run')
one.add_argument('--dry-run', action='store_true')
one.add_argument('--option', default=%r)
one.set_defaults(function=run)
args = parser.parse_args()
args.function(args)
"""


@pytest.mark.parametrize("source", [CLICK, SUBPARSERS], ids=["click", "argparse"])
def test_an_image_that_names_no_subcommand_offers_all_but_those_of_an_optional_package(found, source):
    def said(option, command):
        return found(source % option, ("fastapi", "flask", "uvicorn"), command=command)

    assert ("proxies" in said("proxies", "job --help"), said("strict", "job --help")) == (True, "")
    assert ("optional_extra" in said("proxies", "job plot"), said("strict", "job run")) == (True, "")


def test_an_option_that_the_command_gives_has_that_value(found):
    assert [found(SUBPARSERS % "proxies", command=f"job run --option={each}") for each in ("strict", "$A")] == ["", ""]
    assert "proxies" in found(SUBPARSERS % "strict", command="job run --option proxies")


def test_a_default_that_is_the_images_folder_of_models_is_used(found):
    source = "p = argparse.ArgumentParser()\np.add_argument(%r, default='.', type=pathlib.Path, dest='a')\n"
    source += "pickle.loads((p.parse_args().a / 'model.pkl').read_bytes())"
    assert [bool(found(source % each)) for each in ("--model-dir", "--data")] == [True, False]


@pytest.mark.parametrize(
    ("body", "fails"),
    [
        ("for row in rows:\n try: import absent\n except Exception: logging.exception(row)", True),
        ("for name in ['absent']:\n try: __import__(name)\n except Exception: logging.exception(name)", False),
        ("for row in rows:\n try: import absent\n except Exception: absent = None", False),
        ("try: import absent\nexcept Exception: logging.exception('slow')", False),
        ("try: import absent\nexcept Exception: sys.exit(1)", True),
        ("try: import absent\nexcept Exception: return 1", True),
        ("try: import absent\nexcept Exception: sys.exit(0)", False),
        ("try: import absent\nexcept ValueError: pass\nexcept Exception: raise SystemExit(1)", True),
        ("try: import absent\nexcept (ValueError, ImportError): pass\nexcept Exception: raise", False),
    ],
)
def test_an_error_that_is_only_reported_counts(found, body, fails):
    assert bool(found(job(f"import logging\n{body}"))) == fails


STRUCTURED = {
    "the application's state": FASTAPI
    + "app.state.option = %r\n@app.post('/a')\ndef a(r: Request): json.JSONDecoder(**{r.app.state.option: 1})",
    "a class as a dependency": FASTAPI
    + "class Clock:\n def __init__(self): self.option = %r\n"
    + "async def clock(made: Clock = Depends()): yield made\n"
    + "@app.post('/a')\ndef a(given=Depends(clock)): json.JSONDecoder(**{given.option: 1})",
    "a factory": "from flask import *\ndef make(name='a'):\n made = Flask(name)\n made.config['option'] = %r\n"
    + " @made.post('/a')\n def a():\n"
    + "  __import__('json').JSONDecoder(**{current_app.config['option']: 1})\n return made\napp = make",
}


@pytest.mark.parametrize("name", STRUCTURED)
def test_a_handler_gets_what_its_application_has_set_up(found, name):
    said = [found(STRUCTURED[name] % each, ("fastapi", "flask", "uvicorn")) for each in ("proxies", "strict")]
    assert ("proxies" in said[0], said[1]) == (True, "")


@pytest.mark.slow
def test_the_tasks_that_celery_includes_are_run(project, python):
    def outcome(module):
        files = {"main.py": "import celery\napp = celery.Celery(broker='memory://', include=['tasks'])"}
        files["tasks.py"] = f"from main import app\n@app.task\ndef work(): __import__({module!r})"
        return trial_of(project, python, files, ["celery", "-A", "main", "worker"], [{"pip": ["celery"]}]).outcome

    assert [outcome(each) for each in ("absent", "json")] == ["failed", "ran"]


@pytest.mark.slow
def test_a_server_that_only_sends_tasks_need_not_run_them(found):
    source = "import celery\napp = celery.Celery()\n@app.task\ndef embed(text): import absent"
    commands = ("celery worker", "uvicorn --workers 2")
    assert [bool(found(source, ("celery",), command=each)) for each in commands] == [True, False]


def test_an_option_of_click_keeps_its_default(found):
    source = (
        "import click\n@click.command()\n@click.option('--kind', default=%r)\n@click.option('--dry', is_flag=True)\n"
    )
    source += "def main(kind, dry):\n if not dry: __import__(kind)\nmain()"
    assert [bool(found(source % each, ("fastapi", "flask", "uvicorn"))) for each in ("absent", "json")] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(("field", "fails"), [("engine", True), ("plugin", False), ("broker_url", False)])
def test_settings_that_lack_a_variable_keep_their_other_fields(found, field, fails):
    source = "import pydantic, pydantic_settings\nclass Settings(pydantic_settings.BaseSettings):\n plugin: str\n"
    source += f" broker_url: pydantic.AnyUrl\n engine: str = 'absent'\n__import__(Settings().{field})"
    assert bool(found(source, ("pydantic-settings",))) == fails


@pytest.mark.parametrize("path", ["'data/bands.yaml'", "('%s.sql' % 'daily')"])
@pytest.mark.one_in(2)
def test_a_packages_own_data_is_not_mounted(project, python, path):
    main = f"import pathlib, sys\nprint(sys.argv[1])\n(pathlib.Path(__file__).parent / {path}).read_text()"
    files, data = {"job/__init__.py": "", "job/__main__.py": main}, {"job/data/bands.yaml": "a", "job/daily.sql": "a"}
    tried = [trial_of(project, python, files | each, ["python3", "-m", "job"]) for each in ({}, data)]
    assert [each.outcome for each in tried] == ["failed", "incomplete"]


def test_a_default_among_the_systems_files_is_used(found):
    said = [found(job(f"open(os.getenv('FONT', '/{each}/fonts/a.ttf'))")) for each in ("usr/share", "app")]
    assert ("a.ttf" in said[0], said[1]) == (True, "")


@pytest.mark.slow
def test_a_baked_database_must_take_what_a_library_writes(project, python):
    library = "import sqlite3\ndef save(a): sqlite3.connect('/app/a.db').execute('insert into a values (?)', [str(a)])"
    files = {"main.py": "import sys, rows\nrows.save(sys.argv[1])", "rows.txt": library}
    make = "import sqlite3; sqlite3.connect('/app/a.db').execute('create table a (b)')"
    steps = [{"run": f'cp /app/rows.txt /usr/lib/python3/dist-packages/rows.py; python3 -c "{make}"'}]
    tried = [trial_of(project, python, files, ["python3", "main.py"], steps, user=each) for each in ("1000", "0")]
    assert [each.outcome for each in tried] == ["failed", "incomplete"]


@pytest.mark.slow
@pytest.mark.parametrize(("template", "fails"), [("{% include 'absent' %}", True), ("{% include name %}", False)])
def test_a_view_that_is_all_djangos_needs_its_template(found, tmp_path, template, fails):
    (tmp_path / "a.html").write_text(template)
    source = "import django.conf, django.urls, django.views.generic\n"
    source += "engine = {'BACKEND': 'django.template.backends.django.DjangoTemplates', 'DIRS': ['.']}\n"
    source += "django.conf.settings.configure(ROOT_URLCONF='main', TEMPLATES=[engine])\napp = django.setup()\n"
    source += "urlpatterns = [django.urls.path('', django.views.generic.TemplateView.as_view(template_name='a.html'))]"
    assert bool(found(source, ("django",))) == fails


@pytest.mark.slow
def test_djangos_admin_needs_its_static_files_unless_the_entrypoint_collects_them(found):
    source = "import django.conf, django.urls\n"
    source += (
        "storage = {'staticfiles': {'BACKEND': 'django.contrib.staticfiles.storage.ManifestStaticFilesStorage'}}\n"
    )
    source += "django.conf.settings.configure(ROOT_URLCONF='main', STORAGES=storage, STATIC_URL='/s/', STATIC_ROOT='s',"
    source += " INSTALLED_APPS=['django.contrib.staticfiles'])\napp = django.setup()\n"
    source += "urlpatterns = [django.urls.path('', ([], 'admin', 'admin'))]"
    said = [found(source, ("django",), script=each) for each in ("exec $@", "./manage.py collectstatic")]
    assert ("staticfiles manifest" in said[0], said[1]) == (True, "")
    assert found(source, ("django",), command="celery beat") == ""


@pytest.mark.slow
def test_a_notebook_needs_a_kernel(found):
    source = job("import papermill\npapermill.execute_notebook(args.notebook, args.out)")
    assert [bool(found(source, each)) for each in (("papermill",), ("papermill", "ipykernel"))] == [True, False]


@pytest.mark.slow
def test_a_library_that_takes_bytes_gets_samples_of_those(found, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    source = job("import pdf2image\n%s(args.data.read())")
    said = [found(source % each, ("pdf2image",)) for each in ("pdf2image.convert_from_bytes", "len")]
    assert ("poppler" in said[0], said[1]) == (True, "")


@pytest.mark.slow
def test_a_default_address_names_the_driver_that_a_deployment_keeps(found):
    source = job("import sqlalchemy\nsqlalchemy.create_engine(os.getenv('DATABASE_URL', %r))")
    said = [found(source % each, ("sqlalchemy",)) for each in ("postgresql+pg8000://db/a", "sqlite:///a.db")]
    assert ("pg8000" in said[0], said[1]) == (True, "")


@pytest.mark.slow
def test_a_module_that_is_imported_by_its_name_has_its_handlers_called(project, python):
    def trial(module):
        files = {"job/__init__.py": "", "job/__main__.py": "import sys\n__import__('job.views')\nprint(sys.argv[1])"}
        files["job/views.py"] = f"class Scores:\n    def post(self): import {module}"
        return trial_of(project, python, files, ["python3", "-m", "job"])

    assert [trial(each).outcome for each in ("absent", "json")] == ["failed", "incomplete"]


def test_a_failure_says_what_the_request_chose(project, python):
    main = "import sys\nclass Scores:\n    def Score(self, request, context):\n"
    main += "        if request.kind == 'fast': __import__('absent')\nprint(sys.argv[1])"
    assert (
        "fails for request.kind = 'fast'"
        in trial_of(project, python, {"main.py": main}, ["python3", "main.py"]).reached
    )


@pytest.mark.slow
def test_a_management_command_is_run_past_its_arguments(project, python):
    def outcome(module):
        command = "from django.core.management import BaseCommand\nclass Command(BaseCommand):\n"
        command += " def add_arguments(self, parser): parser.add_argument('day')\n"
        files = {
            "manage.py": "import shop, django.core.management as a\na.execute_from_command_line()",
            "shop/__init__.py": "SECRET_KEY, INSTALLED_APPS = 'a', ['shop']",
            "shop/management/commands/close.py": f"{command} def handle(self, **options): __import__({module!r})",
        }
        cmd, env = ["python3", "manage.py", "close"], {"DJANGO_SETTINGS_MODULE": "shop"}
        return trial_of(project, python, files, cmd, [{"pip": ["django"]}], env=env).outcome

    assert [outcome("absent"), outcome("json")] == ["failed", "incomplete"]


@pytest.mark.slow
def test_migrate_needs_the_migrations(project, python):
    def outcome(more):
        files = {
            "manage.py": "import os, shop, django.core.management as a\nos.environ['A']\na.execute_from_command_line()",
            "shop/__init__.py": "SECRET_KEY, INSTALLED_APPS = 'a', ['shop']",
            "shop/models.py": "from django.db.models import Model\nclass Order(Model): pass",
            "shop/migrations/__init__.py": "",
        }
        cmd, env = ["python3", "manage.py", "migrate"], {"DJANGO_SETTINGS_MODULE": "shop"}
        return trial_of(project, python, files | more, cmd, [{"pip": ["django"]}], env=env).outcome

    migration = "from django.db import migrations\nclass Migration(migrations.Migration): pass"
    listed = ({f"shop/migrations/000{each}_a.py": migration for each in range(count)} for count in range(3))
    assert list(map(outcome, listed)) == ["failed", "incomplete", "failed"]


@pytest.mark.parametrize(
    ("more", "fails"),
    [
        ("", True),
        ("AddField('order', 'paid', BooleanField())", False),
        ("AddField('order', 'settled', BooleanField(db_column='paid'))", False),
        ("RunSQL('alter table shop_order add paid bool')", False),
    ],
)
def test_each_field_of_a_model_needs_its_migration(tmp_path, monkeypatch, more, fails):
    files = {
        "__init__.py": "SECRET_KEY, INSTALLED_APPS = 'a', ['shop']",
        "models.py": "from django.db.models import *\nclass Order(Model): paid = BooleanField()",
        "migrations/__init__.py": "",
        "migrations/0001_a.py": "from django.db.migrations import *\nfrom django.db.models import *\n"
        "class Migration(Migration):\n"
        f"    operations = [CreateModel('Order', [('id', AutoField(primary_key=True))]), {more}]",
    }
    (tmp_path / "shop/migrations").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "shop" / name).write_text(text)
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "shop")
    source, models = "import django\napp = django.setup()", [tmp_path / "shop/models.py"]
    assert ("adds shop.Order.paid" in error_of(tmp_path, monkeypatch, source, ("django",), more=models)) == fails


@pytest.mark.parametrize(
    ("recovery", "fails"),
    [("logging.warning('not ready')", True), ("logging.warning('stale'); model = dict()", False), ("pass", False)],
)
def test_a_model_of_the_image_must_load_though_its_error_is_only_logged(found, recovery, fails):
    body = f"import logging\ntry: model = pickle.load(open('model.pkl', 'rb'))\nexcept Exception: {recovery}"
    assert bool(found(job(body))) == fails


@pytest.mark.parametrize(
    "main",
    [
        "import sys\nsys.argv[1].save('/app/a.pdf')",
        "import logging, sys\ntry: open('/app/a.bin')\nexcept Exception: logging.warning('not ready')\nsys.argv[1]",
    ],
    ids=["upload", "model"],
)
@pytest.mark.one_in(2)
def test_the_user_must_be_able_to_save_an_upload_and_to_read_the_model(project, python, main):
    steps = [{"run": "echo a > /app/a.bin; chmod 600 /app/a.bin"}]
    tried = [
        trial_of(project, python, {"main.py": main}, ["python3", "main.py"], steps, user=each) for each in ("1000", "0")
    ]
    assert [each.outcome for each in tried] == ["failed", "incomplete"]


def test_a_long_chain_of_elifs_is_followed_and_deep_nesting_is_no_fault(found, tmp_path):
    chain = "".join(f"elif kind == {each}: pass\n" for each in range(30))
    assert "'absent'" in found(job(f"kind = 99\nif not kind: pass\n{chain}else: import absent"))
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/__init__.py").write_text(
        "".join(f"{' ' * each}for _ in [0]:\n" for each in range(15)) + " " * 15 + "pass"
    )
    files = [str(tmp_path / each) for each in ("main.py", "deep/__init__.py")]
    (tmp_path / "main.py").write_text("import deep")
    assert dry_run.gather(["script", files[0], files, [str(tmp_path)], str(tmp_path), "", []], 60).failures == ()


@pytest.mark.slow
def test_a_soup_needs_its_parser(found):
    source = job("import bs4\nbs4.BeautifulSoup(rows[0], %r)")
    assert [bool(found(source % each, ("beautifulsoup4",))) for each in ("lxml-absent", "html.parser")] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(("hasher", "fails"), [("Argon2", True), ("Scrypt", False)])
def test_djangos_logins_need_the_library_of_its_first_hasher(found, hasher, fails):
    source = "import django.conf\nsys.modules['argon2'] = None\nurlpatterns = []\n"
    source += "django.conf.settings.configure(ROOT_URLCONF='main', INSTALLED_APPS=['django.contrib.auth',"
    source += (
        f" 'django.contrib.contenttypes'], PASSWORD_HASHERS=['django.contrib.auth.hashers.{hasher}PasswordHasher'])"
    )
    assert bool(found(source + "\napp = django.setup()", ("django",))) == fails


BUNDLED = {
    "named often": "log = print\nlog(P, P)\nP.read_text()",
    "looked for": "if not P.exists():\n    raise RuntimeError(f'{P} is missing')",
    "chosen by the input": "(P.parent / f'{sys.argv[1]}.md').read_text()",
    "listed": "for each in P.parent.glob('*.md'):\n    each.read_text()",
    "a database": "import sqlite3\nsqlite3.connect(f'file:{P}?mode=ro', uri=True)",
}


@pytest.mark.parametrize("name", BUNDLED)
@pytest.mark.one_in(5)
def test_a_file_that_goes_with_the_code_must_be_copied_with_it(project, python, name):
    def built(path, copy="COPY main.py ."):
        main = f"{HEAD}P = pathlib.Path(__file__).parent / 'prompts' / 'system.md'\nsys.argv[1]\n{BUNDLED[name]}"
        files = {"main.py": main, path: "a", "Dockerfile": f"FROM {python}\nWORKDIR /app\n{copy}\nCMD python3 main.py"}
        return api.build([project.load(name=unique(), files=files, dockerfile="Dockerfile")])[0].report

    assert "The build context has prompts" in built("prompts/system.md").trial.supply
    assert built("mounts/prompts/system.md").passed
    assert built("prompts/system.md", "COPY . .").passed


def test_pandas_needs_sqlalchemy_for_an_address_and_not_for_a_connection(found):
    given = ("f'postgresql://{args.host}/a'", "args.connection")
    errors = [found(job(f"import pandas\npandas.read_sql('select 1', {each})"), ("pandas",)) for each in given]
    assert ("sqlalchemy" in errors[0], errors[1]) == (True, "")


def test_a_picture_that_no_sample_reached_still_has_its_methods_checked(found):
    body = "from PIL import ImageDraw\nImageDraw.Draw(args.pages[0]).%s('a')"
    assert [bool(found(job(body % each), ("pillow",))) for each in ("textsize", "textlength")] == [True, False]


@pytest.mark.parametrize(("beside", "fails"), [("churn.pkl", True), ("README.md", False)])
def test_a_folder_that_has_a_model_is_no_place_for_a_mount(found, tmp_path, beside, fails):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / beside).write_text("a")
    assert bool(found(job("name = 'churn-v2'\nopen(f'models/{name}.pkl', 'rb')"))) == fails


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("subprocess.run(['sh', 'tools/convert.sh', args.data])", "tools/convert.sh"),
        ("subprocess.run(['./start', args.data])", "Permission denied"),
        ("subprocess.run(['gzip', '--absent-option', args.data])", "--absent-option"),
        ("import onnxruntime\nonnxruntime.InferenceSession('assets/net.onnx')", "assets/net.onnx"),
        ("import zipfile\nzipfile.ZipFile('model.pkl')", "BadZipFile"),
    ],
)
def test_what_a_program_or_a_library_is_given_must_be_there_and_usable(found, body, error):
    twin = body.replace("tools/convert.sh", "start").replace("./start", "true").replace("--absent-option", "-k")
    twin = twin.replace("assets/", "/models/").replace("model.pkl", "/models/model.pkl")
    broken, sound = (found(job(each), ("onnxruntime",)) for each in (body, twin))
    assert (error in broken, sound) == (True, ""), broken


DJANGO = """import django.conf, django.core.wsgi, django.urls, django.views.generic as generic
def work():
    json.JSONDecoder(%s=1)
app = django.core.wsgi.get_wsgi_application()
%s
urlpatterns = [django.urls.path('a', View.as_view())]
"""
POST = "class View(generic.View):\n    def post(self, request):\n        work()"


@pytest.mark.parametrize(
    ("settings", "view"),
    [
        ("DEBUG=os.environ['DEBUG'] == '1'", POST),
        ("LOGGING={'version': 1, 'root': {'level': os.environ['LOG_LEVEL']}}", POST),
        ("DATABASES={'default': json.loads(os.environ['DATABASE'])}", POST),
        ("", "class View(generic.FormView):\n    def form_valid(self, form):\n        work()"),
        (
            "",
            POST.replace("View(", "Base(").replace("work", "self.run")
            + "\nclass View(Base):\n    run = lambda _: work()",
        ),
        ("", "class Form(django.forms.Form):\n    def clean_photo(self):\n        work()\nView = generic.FormView"),
    ],
    ids=["debug", "logging", "database", "a hook", "inherited", "a form"],
)
def test_djangos_code_is_reached_whatever_its_deployment_sets(tmp_path, monkeypatch, settings, view):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "settings")
    (path := tmp_path / "settings.py").write_text(f"{HEAD}ROOT_URLCONF = 'main'\n{settings}")
    sources = (HEAD + DJANGO % (each, view) for each in ("proxies", "strict"))
    errors = [error_of(tmp_path, monkeypatch, each, ("django",), more=[path]) for each in sources]
    assert ("proxies" in errors[0], errors[1]) == (True, "")


@pytest.mark.parametrize(("parent", "error"), [(None, "finds 2 heads"), ("gone", "cannot read"), ("a", "")])
def test_alembics_revisions_must_form_one_line(found, tmp_path, parent, error):
    (tmp_path / "alembic.ini").write_text("[alembic]\nscript_location = .")
    (tmp_path / "versions").mkdir()
    for name, before in (("a", None), ("b", parent)):
        (tmp_path / "versions" / f"{name}.py").write_text(f"revision, down_revision = {name!r}, {before!r}")
    said = found("", ("alembic",), command="sh start alembic upgrade head")
    assert (error in said, bool(said)) == (True, bool(error)), said


def test_djangos_cache_needs_its_client(tmp_path, monkeypatch):
    def error(backend):
        settings = (
            f"ROOT_URLCONF = 'main'\nCACHES = {{'default': {{'BACKEND': 'django.core.cache.backends.{backend}'}}}}"
        )
        (tmp_path / "settings.py").write_text(settings)
        return error_of(tmp_path, monkeypatch, HEAD + DJANGO % ("strict", POST), ("django",))

    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "settings")
    assert ("'redis'" in error("redis.RedisCache"), error("locmem.LocMemCache")) == (True, "")


@pytest.mark.slow
def test_a_request_must_have_the_columns_that_its_model_was_fitted_with(found, tmp_path):
    def error(column):
        (tmp_path / "columns").write_text(column)
        source = FASTAPI + "import pandas, pydantic, sklearn.preprocessing as a\n"
        source += "model = a.StandardScaler().fit(pandas.DataFrame({open('columns').read(): [1]}))\n"
        source += "class Row(pydantic.BaseModel):\n    spend: float\n@app.post('/a')\n"
        source += (
            "def score(rows: list[Row]):\n    model.transform(pandas.DataFrame([each.model_dump() for each in rows]))"
        )
        return found(source, ("fastapi", "pandas", "scikit-learn"))

    assert ("fitted with monthly_spend" in error("monthly_spend"), error("spend")) == (True, "")


CLASSIFIER = """import numpy, onnx.parser, onnxruntime, PIL.Image
text = '<ir_version: 8, opset_import: ["" : 17]> net (float[1,3,64,64] x) => (float[1,3,64,64] y) {y = Relu(x)}'
session = onnxruntime.InferenceSession(onnx.parser.parse_model(text).SerializeToString())
pixels = numpy.asarray(PIL.Image.open(args.data)%s, dtype=%r).transpose(2, 0, 1)[None]
session.run(None, {'x': pixels})"""


@pytest.mark.parametrize(
    ("resize", "kind", "error"),
    [
        (".resize((96, 96))", "f4", "invalid dimensions"),
        (".resize((64, 64))", "f8", "tensor(double)"),
        (".resize((64, 64))", "f4", ""),
        ("", "f4", ""),
    ],
)
@pytest.mark.slow
def test_a_picture_must_be_given_the_size_and_the_type_that_its_model_takes(found, resize, kind, error):
    said = found(job(CLASSIFIER % (resize, kind)), ("onnx", "onnxruntime", "pillow"))
    assert (error in said, bool(said)) == (True, bool(error)), said


@pytest.mark.parametrize(("prepare", "outcome"), [("true", "failed"), ("chown nobody /var/lib/store", "ran")])
@pytest.mark.slow
def test_a_supervised_program_is_run_as_its_own_user(project, python, prepare, outcome):
    main = "import http.server as a\nclass Uploads(a.BaseHTTPRequestHandler):\n    def do_PUT(self):\n"
    main += "        open('/var/lib/store/a', 'w')\na.HTTPServer(('', 80), Uploads).serve_forever()"
    settings = "[supervisord]\nnodaemon=true\n[program:api]\ncommand=python3 /app/main.py\nuser=nobody"
    files, steps = {"main.py": main, "c": settings}, [{"pip": ["supervisor"]}, {"run": "mkdir /var/lib/store"}]
    cmd = ["sh", "-c", f"{prepare} && exec supervisord -c c"]
    assert trial_of(project, python, files, cmd, steps).outcome == outcome


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [("json.JSONDecoder(proxies=1)", "failed"), ("open('made.txt')", "incomplete"), ("import a_pb2", "incomplete")],
)
@pytest.mark.slow
def test_what_follows_a_command_that_stops_the_script_gets_a_dry_run(project, python, fault, outcome):
    files = {"prepare.py": "import os\nos.environ['DATABASE']", "main.py": HEAD + job(fault)}
    cmd = ["sh", "-ec", "python3 prepare.py; exec setpriv --reuid 1000 --regid 1000 --clear-groups python3 main.py"]
    assert trial_of(project, python, files, cmd).outcome == outcome


@pytest.mark.parametrize(
    "choose", ["{'onnx': 1}[name]", "if name != 'onnx':\n    raise ValueError(f'unknown backend {name}')"]
)
def test_the_application_must_know_the_back_end_that_its_image_chooses(found, monkeypatch, choose):
    def error(name):
        monkeypatch.setenv("MODEL_BACKEND", name)
        return found(job(f"name = os.environ['MODEL_BACKEND']\n{choose}"))

    assert ("onxx" in error("onxx"), error("onnx")) == (True, "")


@pytest.mark.slow
def test_a_server_that_has_started_keeps_the_defaults_of_its_options(project, python):
    main = HEAD + "import http.server as a\nparser = argparse.ArgumentParser()\n"
    main += "parser.add_argument('--model', default='mini')\nargs = parser.parse_args()\n"
    main += "class Scores(a.BaseHTTPRequestHandler):\n    def do_PUT(self):\n"
    main += "        pickle.load(open(f'/app/{args.model}.pkl', 'rb'))\na.HTTPServer(('', 80), Scores).serve_forever()"
    models = (STALE.decode(), "N.")
    tried = [trial_of(project, python, {"main.py": main, "mini.pkl": each}, ["python3", "main.py"]) for each in models]
    assert [each.outcome for each in tried] == ["failed", "ran"]


@pytest.mark.parametrize(("kind", "error"), [("gevent", "'gevent'"), ("gthread", "")])
def test_a_server_needs_the_package_of_its_kind_of_worker(found, kind, error):
    said = found("", command=f"sh -c migrate && gunicorn a.wsgi -k {kind}")
    assert (error in said, bool(said)) == (True, bool(error))


@pytest.mark.parametrize(
    ("keys", "more", "fails"),
    [
        ("", "", True),
        ("include=['jobs']", "", False),
        ("", "import jobs", False),
        ("", "app.autodiscover_tasks(['json'])", True),
        ("", "import os\napp.autodiscover_tasks(os.environ['PACKAGES'].split())", False),
        ("", "raise SystemExit(1)\nimport jobs", False),
    ],
)
def test_a_worker_must_import_its_tasks(tmp_path, monkeypatch, keys, more, fails):
    (path := tmp_path / "jobs.py").write_text("from celery import shared_task\n@shared_task\ndef embed(): pass")
    source = f"import celery\napp = celery.Celery({keys})\n{more}"
    assert bool(error_of(tmp_path, monkeypatch, source, ("celery",), command="worker", more=[path])) == fails


@pytest.mark.parametrize("has_weights", [True, False])
def test_a_model_needs_the_file_of_weights_that_it_names(found, tmp_path, has_weights):
    packages, folder = ("onnx", "onnxruntime", "pillow"), tmp_path / "models"
    folder.mkdir()
    save = """import numpy, onnx.parser
text = '<ir_version: 8, opset_import: ["" : 17]> a (float[999] x) => (float[999] y) {y = Add(x, w)}'
model = onnx.parser.parse_model(text)
model.graph.initializer.append(onnx.numpy_helper.from_array(numpy.ones(999, 'f4'), 'w'))
onnx.save(model, 'models/net.onnx', save_as_external_data=True, location='weights')"""
    assert found(save, packages) == ""
    if not has_weights:
        (folder / "weights").unlink()
    said = found(job(f"import onnxruntime\nonnxruntime.InferenceSession('{folder}/net.onnx')"), packages)
    assert bool(said) != has_weights


@pytest.mark.parametrize(("module", "fails"), [("asyncore", True), ("absent", False)])
def test_a_module_that_python_has_dropped_is_no_optional_package(found, module, fails):
    source = f"sys.modules[{module!r}] = None\nparser = argparse.ArgumentParser()\n"
    source += "commands = parser.add_subparsers(dest='command')\n"
    source += "for name in ('extract', 'inventory'):\n    commands.add_parser(name).add_argument('inbox')\n"
    assert bool(found(source + f"if parser.parse_args().command == 'inventory':\n    import {module}")) == fails


@pytest.mark.parametrize(("route", "fails"), [("gone", True), ("page", False)])
def test_a_template_links_only_to_routes_that_exist(found, tmp_path, route, fails):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/page.html").write_text(f"{{% if rows %}}{{{{ url_for('{route}') }}}}{{% endif %}}")
    source = FLASK + "@app.post('/')\ndef page(): return render_template('page.html', rows=request.json)"
    assert ("BuildError" in found(source, ("flask",))) == fails


@pytest.mark.parametrize(("folder", "fails"), [("", True), ("'-C', sys.argv[1], ", False)])
def test_an_application_that_asks_for_its_revision_needs_its_repository(found, folder, fails):
    said = found(job(f"subprocess.check_output(['git', {folder}'rev-parse', 'HEAD'])"))
    assert ("not a git repository" in said, bool(said)) == (fails, fails)


def test_a_pass_says_what_was_not_reached(project, python):
    main = "import sys\ndef export(rows):\n    print(rows)\n    sorted(rows)\ndef count(rows):\n    return len(rows)\n"
    main += "count(sys.argv[1])"
    steps = [{"file": {"to": "/app/main.py", "from": "main.py"}}]
    project.recipe(
        name=(name := unique()), base=python, files={"main.py": main}, steps=steps, cmd=["python3", "/app/main.py"]
    )
    assert "dry run: did not reach /app/main.py:4 (in export)\n" in project.run("build", name).out


@pytest.mark.slow
def test_a_commit_needs_a_database_that_its_user_can_write(project, python):
    main = "import sqlite3, sys\nstore = sqlite3.connect('/app/a.db')\nif len(open(sys.argv[1]).read()) == 7:\n"
    main += "    store.execute('insert into a values (1)')\nstore.commit()"
    steps = [{"run": """python3 -c "import sqlite3; sqlite3.connect('/app/a.db').execute('create table a (b)')" """}]
    tried = [trial_of(project, python, {"main.py": main}, ["python3", "main.py"], steps, user=each) for each in "10"]
    assert [each.outcome for each in tried] == ["failed", "incomplete"]


@pytest.mark.parametrize("has_query", [True, False])
def test_a_packages_own_file_is_needed_past_a_refusal(tmp_path, monkeypatch, has_query):
    (package := tmp_path / "ledger").mkdir()
    (package / "__init__.py").write_text("def query(name): return open(f'{__path__[0]}/{name}.sql').read()")
    (package / ("daily.sql" if has_query else "weekly.sql")).write_text("select 1")
    source = "import os, ledger\nif not os.getenv('DATABASE_URL'): raise SystemExit(1)\nledger.query('daily')"
    assert ("daily.sql" in error_of(tmp_path, monkeypatch, source, more=[package / "__init__.py"])) != has_query


@pytest.mark.parametrize("name", ["group_list.html", "groups.html"])
def test_a_generic_view_needs_the_template_that_is_named_after_its_model(found, tmp_path, name):
    (tmp_path / "auth").mkdir()
    (tmp_path / "auth" / name).write_text("{{ object_list }}")
    source = """
import django.conf, django.urls, django.views.generic
engine = {'BACKEND': 'django.template.backends.django.DjangoTemplates', 'DIRS': ['.']}
parts = ['django.contrib.auth', 'django.contrib.contenttypes']
django.conf.settings.configure(ROOT_URLCONF='main', TEMPLATES=[engine], INSTALLED_APPS=parts)
app = django.setup()
class Groups(django.views.generic.ListView):
    model = django.apps.apps.get_model('auth.Group')
urlpatterns = [django.urls.path('', Groups.as_view())]
"""
    assert ("auth/group_list.html" in found(source, ("django",))) == (name == "groups.html")


def test_a_job_that_ends_for_want_of_input_still_needs_its_program(project, python):
    def passed(program):
        script = f'set -e; for each in /in/*; do [ -e "$each" ] || continue; {program} "$each"; done'
        return api.build([project.load(name=unique(), base=python, cmd=["sh", "-c", script])])[0].report.passed

    assert [passed(each) for each in ("absent", "cat")] == [False, True]


@pytest.mark.slow
def test_a_converter_needs_the_format_of_its_output(project, python):
    def outcome(suffix):
        main = f"import subprocess, sys\nsubprocess.run(['sox', sys.argv[1], sys.argv[2] + '.{suffix}'], check=True)"
        return trial_of(project, python, {"main.py": main}, ["python3", "main.py"], [{"apt": ["sox"]}]).outcome

    assert [outcome(each) for each in ("mp3", "flac")] == ["failed", "incomplete"]
