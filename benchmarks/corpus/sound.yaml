# Images of real packages that work once they have what `given` and `args` supply. __init__.py has the keys.

# Servers
uvicorn:
  {from: web, quick: true, main: "", docker: EXPOSE 8000, serves: /}
gunicorn-with-workers:
  from: web
  files: {site_.py: "import flask\napp = flask.Flask(__name__)\napp.get('/up')(lambda: 'ok')"}
  cmd: [gunicorn, -b, "0.0.0.0:8000", -w, "3", "site_:app"]
  serves: /up
uvicorn-with-workers:
  {from: web, main: "", cmd: [uvicorn, "main:app", --host, 0.0.0.0, --workers, "2"], serves: /}
without-root:
  {from: web, main: "open('/tmp/app.log', 'a')", docker: USER 10001, serves: /}
uv-project:
  {from: uv, main: "", cmd: [uv, run, --no-sync, uvicorn, "main:app", --host, 0.0.0.0], serves: /}
activated-environment:
  from: uv
  main: ""
  files: {start.sh: "#!/bin/bash\nset -e\nsource .venv/bin/activate\nexec \"$@\""}
  docker: "RUN chmod +x start.sh\nENTRYPOINT [\"./start.sh\"]"
  serves: /
supervised:
  from: web
  main: ""
  files:
    supervisord.conf: "[supervisord]\nnodaemon=true\n[program:api]\ncommand=uvicorn main:app --host 0.0.0.0"
  docker: RUN pip install supervisor
  cmd: [supervisord, -c, supervisord.conf]
  serves: /
behind-sudo:
  from: web
  main: ""
  docker: |
    RUN apt-get install -y -qq --no-install-recommends sudo > /dev/null && useradd -m app \
     && echo 'app ALL=NOPASSWD: ALL' > /etc/sudoers.d/app
    USER app
  cmd: [sh, -ec, "sudo mkdir /var/lib/app; exec uvicorn main:app --host 0.0.0.0"]
  serves: /
healthcheck:
  from: web
  main: ""
  docker: HEALTHCHECK CMD python -c "import urllib.request as r; r.urlopen('http://localhost:8000/')"
  serves: /
model-server:
  from: science
  main: |
    import sklearn.datasets, sklearn.linear_model
    model = sklearn.linear_model.Ridge().fit(*sklearn.datasets.load_diabetes(return_X_y=True))
  serves: /
streamlit:
  from: python
  files: {page.py: "import streamlit\nimport pandas"}
  docker: RUN pip install streamlit
  cmd: [streamlit, run, page.py, --server.headless=true, --server.port=8000]
  serves: /
speaks-no-http:
  from: python
  files: {echo.py: "import socket\ns = socket.create_server(('', 7000))\nkept = []\nwhile True: kept.append(s.accept())"}
  docker: EXPOSE 7000
  cmd: [python, echo.py]
  stays: true

# What only the cluster has
job-wants-data:
  from: python
  quick: true
  files: {job.py: "import argparse\np = argparse.ArgumentParser()\np.add_argument('--data', required=True)\np.parse_args()"}
  cmd: [python, job.py]
  args: [python, job.py, --data, x]
click-wants-an-argument:
  from: web
  files: {job.py: "import click\nclick.command()(click.argument('path')(lambda path: None))()"}
  docker: ENTRYPOINT ["python", "job.py"]
  cmd: []
  args: [x]
script-wants-an-argument:
  {from: python, files: {job.py: "import sys\nprint(sys.argv[1])"}, cmd: [python, job.py], args: [python, job.py, x]}
server-wants-a-variable:
  {from: web, main: "import os\nURL = os.environ['DATABASE_URL']", given: [-eDATABASE_URL=x], serves: /}
settings-want-a-token:
  from: web
  main: |
    from pydantic_settings import BaseSettings
    class Settings(BaseSettings):
        api_token: str
    Settings()
  docker: RUN pip install pydantic-settings
  given: [-eAPI_TOKEN=x]
  serves: /
client-wants-a-key:
  {from: web, main: "import openai\nopenai.OpenAI()", docker: RUN pip install openai, given: [-eOPENAI_API_KEY=x], serves: /}
script-wants-a-variable:
  from: web
  main: ""
  cmd: [sh, -c, ": ${MODEL_NAME:?say which}; exec uvicorn main:app --host 0.0.0.0"]
  given: [-eMODEL_NAME=x]
  serves: /
port-from-a-variable:
  {from: web, main: "", cmd: [sh, -c, "exec uvicorn main:app --host 0.0.0.0 --port $PORT"], given: [-ePORT=8000], serves: /}
server-wants-a-database:
  from: web
  main: |
    import os, sqlalchemy
    sqlalchemy.create_engine(os.getenv("DATABASE_URL", "postgresql+psycopg2://db/app")).connect()
  docker: RUN pip install sqlalchemy psycopg2-binary
  given: [-eDATABASE_URL=sqlite://]
  serves: /
worker-wants-a-broker:
  from: python
  files: {tasks.py: "import celery, os\napp = celery.Celery(broker=os.getenv('BROKER', 'redis://broker'))"}
  docker: "RUN pip install 'celery[redis]'\nUSER nobody"
  cmd: [celery, -A, tasks, worker, --concurrency=1]
  given: [-eBROKER=memory://]
  stays: true
script-waits-for-a-database:
  from: web
  main: ""
  files: {wait.py: "import os, socket\nos.getenv('NO_DATABASE') or socket.create_connection(('db', 5432))"}
  cmd: [sh, -c, "until python wait.py; do sleep 1; done; exec uvicorn main:app --host 0.0.0.0"]
  given: [-eNO_DATABASE=1]
  serves: /
server-downloads-a-model:
  from: web
  main: |
    import os, huggingface_hub
    folder = os.getenv("MODEL") or huggingface_hub.snapshot_download("distilbert/distilgpt2")
  docker: RUN pip install huggingface-hub
  given: [-eMODEL=/tmp]
  serves: /
server-wants-a-mounted-model:
  {from: web, quick: true, main: "import os\nos.listdir('/models/current')", given: [--tmpfs=/models/current], serves: /}
job-writes-to-a-volume:
  from: python
  files: {job.py: "open('/results/a', 'w')"}
  docker: "VOLUME /results\nUSER 1000"
  cmd: [python, job.py]
  given: ["--tmpfs=/results:mode=1777"]
job-wants-a-gpu:
  from: python
  files: {job.py: "import os, pynvml\nos.getenv('ON_CPU') or pynvml.nvmlInit()"}
  docker: RUN pip install nvidia-ml-py
  cmd: [python, job.py]
  given: [-eON_CPU=1]
script-wants-nvidia-smi:
  {from: web, main: "", cmd: [sh, -ec, "[ $ON_CPU ] || nvidia-smi; exec uvicorn main:app --host 0.0.0.0"],
   given: [-eON_CPU=1], serves: /}
handler-wants-a-service:
  from: web
  files:
    front.py: |
      import fastapi, requests
      app = fastapi.FastAPI()
      app.get("/")(lambda: requests.get("http://backend").text)
      app.get("/up")(lambda: "ok")
  cmd: [uvicorn, "front:app", --host, 0.0.0.0]
  serves: /up

# Jobs and workers
job:
  {from: science, files: {job.py: "import pandas\nprint(pandas.DataFrame({'a': [1]}).sum())"}, cmd: [python, job.py]}
job-with-a-pool:
  from: python
  files:
    job.py: |
      import multiprocessing
      if __name__ == "__main__":
          with multiprocessing.get_context("spawn").Pool(2) as pool:
              print(pool.map(abs, [-1]))
  cmd: [python, job.py]
worker-only-sleeps:
  {from: python, files: {work.py: "import time\nwhile True: time.sleep(60)"}, cmd: [python, work.py], stays: true}
worker-polls:
  {from: python, files: {work.py: "import time\nwhile True: time.sleep(0.05)"}, cmd: [python, work.py], stays: true}
helper-in-the-background:
  from: web
  main: ""
  files: {metrics.py: "import time\ntime.sleep(600)"}
  cmd: [sh, -c, "python metrics.py & exec uvicorn main:app --host 0.0.0.0"]
  serves: /
job-with-a-helper:
  from: python
  files: {job.py: "import time\ntime.sleep(0.5)"}
  cmd: [sh, -c, "python -m http.server & python job.py"]
installed-tool:
  from: python
  files:
    src/pyproject.toml: "[project]\nname = 'tool'\nversion = '1'\ndependencies = ['pyyaml']\nscripts = {tool = 'tool:main'}"
    src/tool.py: "def main():\n    import yaml"
  docker: RUN pip install -e ./src
  cmd: [tool]

# What looks broken, and is not
optional-imports:
  from: web
  quick: true
  main: |
    import logging, os
    try:
        import ujson
    except ImportError:
        logging.exception("doing without ujson")
    if os.getenv("DEBUG"):
        import debugpy
    def profile():
        import pyinstrument
  serves: /
script-tests-for-a-package:
  from: web
  main: ""
  files: {warm.py: import flash_attn}
  cmd: [sh, -c, "python -c 'import xformers'; python warm.py || echo skipped; exec uvicorn main:app --host 0.0.0.0"]
  serves: /
own-search-path:
  from: python
  files: {vendor/helper.py: "", job.py: "import sys\nsys.path.insert(0, 'vendor')\nimport helper"}
  cmd: [python, job.py]
pin-overridden:
  {from: web, main: import requests, docker: RUN pip install --no-deps idna==2.4, serves: /}
slimmed-with-care:
  from: science
  main: import pandas, matplotlib.pyplot, sklearn.svm
  docker: |
    RUN cd /opt/venv/lib/*/site-packages && rm -r pandas/tests matplotlib/tests matplotlib/mpl-data/sample_data pip* \
     && find . -name '*.pyi' -delete -o -name '*.h' -delete
  serves: /
headless-over-opencv:
  from: science
  docker: RUN pip install opencv-python && pip install opencv-python-headless
  args: [python, -c, import cv2]
numba-with-uvs-cache:
  from: uv
  docker: RUN UV_NO_CACHE=0 uv pip install -q --python /opt/venv numba
  args: [python, -c, "import numba; numba.njit(lambda: 1)()"]
libraries-and-no-command:
  {from: science, args: [python, -c, "import sklearn, pandas"]}
minimal-python:
  from: debian
  docker: RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends python3-minimal > /dev/null
  cmd: [python3, -c, print(1)]
