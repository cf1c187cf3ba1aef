# Images of real packages that build, and then do not do their work. __init__.py has the keys, and runs each to be sure.

# The application's own code
absent-import:
  {from: web, quick: true, main: "import redis", serves: /}
absent-import-behind-own-module:
  from: web
  files: {store.py: "import sqlalchemy"}
  main: import store
  serves: /
module-not-copied:
  {from: web, main: "from routes import users", serves: /}
absent-import-in-a-handler:
  from: web
  quick: true
  main: |
    @app.get("/embed")
    def embed():
        import numpy
        return numpy.zeros(2).tolist()
  serves: /embed
absent-import-in-a-helper:
  from: web
  main: |
    def load():
        from PIL import Image
        return Image.new("L", (1, 1)).size
    @app.get("/size")
    def size():
        return load()
  serves: /size
absent-import-behind-a-required-argument:
  from: python
  files:
    job.py: |
      import argparse
      def main():
          parser = argparse.ArgumentParser()
          parser.add_argument("--data", required=True)
          parser.parse_args()
          import pandas
      if __name__ == "__main__":
          main()
  cmd: [python, job.py]
  args: [python, job.py, --data, x]
syntax-error:
  {from: web, files: {util.py: "print 'hello'"}, main: import util, serves: /}
removed-from-python:
  {from: web, main: import cgi, serves: /}
wrong-application-name:
  {from: web, main: "", cmd: [uvicorn, "main:api", --host, 0.0.0.0], serves: /}
config-not-copied:
  {from: web, main: "open('config.yaml')", serves: /}
template-not-copied:
  from: web
  files:
    site_.py: |
      import flask
      app = flask.Flask(__name__)
      app.get("/")(lambda: flask.render_template("index.html"))
  cmd: [gunicorn, -b, "0.0.0.0:8000", "site_:app"]
  serves: /
static-folder-not-copied:
  from: web
  main: |
    from fastapi.staticfiles import StaticFiles
    app.mount("/static", StaticFiles(directory="static"))
  serves: /
unknown-option:
  {from: web, main: "", cmd: [uvicorn, "main:app", --host, 0.0.0.0, --worker, "2"], serves: /}
editable-source-deleted:
  from: python
  files:
    src/pyproject.toml: "[project]\nname = 'tool'\nversion = '1'\nscripts = {tool = 'tool:main'}"
    src/tool.py: "def main(): pass"
  docker: RUN pip install -e ./src && rm -r src
  cmd: [tool]

# Versions that do not suit each other
flask-with-a-newer-werkzeug:
  from: web
  quick: true
  files: {site_.py: "import flask\napp = flask.Flask(__name__)\napp.get('/')(lambda: 'ok')"}
  docker: RUN pip install flask==2.2.2
  cmd: [gunicorn, -b, "0.0.0.0:8000", -w, "2", "site_:app"]
  serves: /
old-typing-extensions:
  {from: web, main: "", docker: RUN pip install typing_extensions==4.5.0, serves: /}
old-pydantic-core:
  {from: web, main: "", docker: RUN pip install pydantic-core==2.27.2, serves: /}
pydantic-1-settings:
  {from: web, main: from pydantic import BaseSettings, serves: /}
old-jinja:
  from: web
  files: {job.py: import jinja2}
  docker: RUN pip install jinja2==2.11.3
  cmd: [python, job.py]
old-requests-with-urllib3-2:
  {from: web, main: import requests_toolbelt, docker: RUN pip install requests-toolbelt==0.9.1, serves: /}
pkg-resources-is-gone:
  {from: web, main: "", docker: RUN pip install gunicorn==20.1.0, cmd: [gunicorn, "main:app"], serves: /}
numpy-2-name:
  from: science
  main: |
    import numpy as np
    @app.get("/max")
    def largest():
        return float(np.float_(1))
  serves: /max
opencv-for-numpy-1:
  {from: science, docker: RUN pip install --no-deps opencv-python-headless==4.9.0.80, args: [python, -c, import cv2]}
old-protobuf:
  {from: python, docker: RUN pip install googleapis-common-protos && pip install protobuf==3.20.3,
   files: {job.py: from google.rpc import status_pb2}, cmd: [python, job.py]}

# Requirements that are absent
no-deps:
  {from: web, main: import httpx, docker: RUN pip install --no-deps httpx && pip uninstall -y h11 idna, serves: /}
no-deps-and-no-command:
  {from: python, docker: RUN pip install --no-deps rich-click, args: [python, -c, import rich_click]}
form-without-multipart:
  from: web
  main: |
    @app.post("/upload")
    def upload(file: fastapi.UploadFile): ...
  serves: /
email-extra:
  from: web
  main: |
    import pydantic
    class User(pydantic.BaseModel):
        email: pydantic.EmailStr
  serves: /
worker-class-absent:
  {from: web, main: "", cmd: [gunicorn, -k, gevent, -b, "0.0.0.0:8000", "main:app"], serves: /}
database-driver-absent:
  from: web
  main: "import sqlalchemy\nsqlalchemy.create_engine('postgresql+psycopg2://db/app')"
  docker: RUN pip install sqlalchemy
  serves: /
parquet-engine-absent:
  {from: science, files: {job.py: "import pandas\npandas.DataFrame({'a': [1]}).to_parquet('/tmp/a')"}, cmd: [python, job.py]}
streamlit-script-lacks-import:
  from: python
  files: {page.py: "import streamlit\nimport plotly.express"}
  docker: RUN pip install streamlit
  cmd: [streamlit, run, page.py, --server.headless=true]
  args: [python, page.py]

# Another environment than the one that was filled
uv-project-lacks-a-package:
  {from: uv, main: import yaml, docker: RUN pip install pyyaml, serves: /,
   cmd: [uv, run, --no-sync, uvicorn, "main:app", --host, 0.0.0.0]}
activated-environment-lacks-a-package:
  from: web
  quick: true
  files: {job.py: import yaml, start.sh: "#!/bin/sh\n. /app/env/bin/activate\nexec python job.py"}
  docker: RUN python -m venv --without-pip env && chmod +x start.sh
  cmd: [./start.sh]
system-python-in-the-shebang:
  {from: web, files: {job: "#!/usr/bin/python3\nimport yaml"}, docker: RUN chmod +x job, cmd: [./job]}
environment-moved:
  {from: web, main: "", docker: "RUN mv /opt/venv /opt/env\nENV PATH=/opt/env/bin:$PATH", serves: /}
installed-for-root-alone:
  from: python
  files: {job.py: import yaml}
  docker: |
    RUN pip install --target "$(/usr/bin/python3 -m site --user-site)" pyyaml
    USER 1000
  cmd: [/usr/bin/python3, job.py]
wrong-python-home:
  {from: web, main: "", docker: ENV PYTHONHOME=/opt/python, serves: /}

# Libraries and programs of the system
opencv-without-libgl:
  {from: science, main: import cv2, docker: RUN pip install opencv-python, serves: /}
lightgbm-without-libgomp:
  {from: science, main: import lightgbm, docker: RUN pip install lightgbm, serves: /}
magic-without-libmagic:
  {from: web, main: import magic, docker: RUN pip install python-magic, serves: /}
psycopg-without-libpq:
  {from: web, main: import psycopg, docker: RUN pip install psycopg, serves: /}
sqlite-library-removed:
  {from: web, main: import sqlite3, docker: RUN rm /usr/lib/*/libsqlite3.so*, serves: /}
tesseract-absent:
  from: science
  main: |
    import pytesseract
    @app.get("/version")
    def version():
        return str(pytesseract.get_tesseract_version())
  docker: RUN pip install pytesseract
  serves: /version
program-absent-in-a-handler:
  from: web
  main: |
    import subprocess
    @app.get("/convert")
    def convert():
        return subprocess.run(["ffmpeg", "-version"]).returncode
  serves: /convert
healthcheck-without-curl:
  from: web
  main: ""
  docker: HEALTHCHECK CMD curl -f http://localhost:8000/
  args: [curl, --version]
preload-absent:
  from: python
  docker: ENV LD_PRELOAD=/usr/lib/libtcmalloc.so.4
  args: [grep, -q, tcmalloc, /proc/self/maps]

# Slimming
matplotlib-data-deleted:
  {from: science, main: import matplotlib.pyplot, docker: RUN rm -r /opt/venv/lib/*/*/matplotlib/mpl-data, serves: /}
bundled-libraries-deleted:
  {from: science, main: import numpy, docker: RUN rm -r /opt/venv/lib/*/*/numpy.libs, serves: /}
testing-folders-deleted:
  {from: science, main: import pandas, serves: /,
   docker: "RUN find /opt/venv -depth -type d -name '*testing' -exec rm -r {} +"}
certificates-deleted:
  from: web
  docker: RUN find /opt/venv -name '*.pem' -delete
  args: [python, -c, "import certifi; open(certifi.where())"]
metadata-deleted:
  from: web
  main: "from importlib.metadata import version\nversion('fastapi')"
  docker: RUN rm -r /opt/venv/lib/*/*/*.dist-info
  serves: /

# The user
log-in-roots-folder:
  {from: web, main: "open('app.log', 'a')", docker: USER 1000, serves: /}
no-home-for-a-cache:
  {from: web, main: "import pathlib\n(pathlib.Path.home() / '.cache').mkdir()", docker: USER nobody, serves: /}
code-unreadable:
  {from: web, main: "", docker: "RUN chmod 600 main.py\nUSER 1000", serves: /}
user-absent:
  {from: web, main: "", docker: USER app, serves: /}
uv-without-a-cache:
  {from: uv, main: "", docker: "ENV UV_NO_CACHE=0\nUSER nobody", serves: /,
   cmd: [uv, run, --no-sync, uvicorn, "main:app", --host, 0.0.0.0]}

# Scripts and children
script-with-crlf:
  {from: web, main: "", files: {start.sh: "#!/bin/sh\r\nexec uvicorn main:app\r"}, docker: RUN chmod +x start.sh,
   cmd: [./start.sh], serves: /}
background-server-dies:
  from: web
  quick: true
  main: import redis
  cmd: [sh, -c, "uvicorn main:app --host 0.0.0.0 > /tmp/log 2>&1 & exec sleep infinity"]
  serves: /
server-left-in-the-background:
  {from: web, main: "", cmd: [sh, -c, "uvicorn main:app --host 0.0.0.0 & echo started"], serves: /}
dies-after-a-pause:
  {from: web, main: "raise ValueError('no route table')", cmd: [sh, -c, "sleep 4; uvicorn main:app"], serves: /}
dies-behind-tee:
  {from: web, main: "", files: {job.py: "1 / 0"}, cmd: [sh, -c, "python job.py 2>&1 | tee /tmp/log"], args: [python, job.py]}
workers-die-and-return:
  {from: web, main: import redis, cmd: [uvicorn, "main:app", --host, 0.0.0.0, --workers, "2"], serves: /}
supervised-program-dies:
  from: web
  main: "raise ValueError('no route table')"
  files:
    supervisord.conf: "[supervisord]\nnodaemon=true\n[program:api]\ncommand=uvicorn main:app --host 0.0.0.0"
  docker: RUN pip install supervisor
  cmd: [supervisord, -c, supervisord.conf]
  serves: /
waits-with-an-absent-program:
  {from: web, main: "", cmd: [sh, -c, "until pg_isready; do sleep 1; done; exec uvicorn main:app"], args: [pg_isready]}
loading-thread-dies:
  from: web
  main: |
    import importlib, threading
    loaded = []
    threading.Thread(target=lambda: loaded.append(importlib.import_module("onnxruntime"))).start()
    app.get("/ready")(lambda: loaded[0].__name__)
  serves: /ready
bound-to-loopback:
  {from: web, main: "", docker: EXPOSE 8000, cmd: [uvicorn, "main:app"], serves: /}
back-end-absent:
  from: science
  main: |
    import matplotlib.pyplot
    app.get("/plot")(lambda: str(matplotlib.pyplot.figure()))
  docker: ENV MPLBACKEND=cairo
  serves: /plot
