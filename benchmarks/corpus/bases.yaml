# What the cases start from, as Dockerfiles. `debian` is Debian 13. A name in FROM is one of these.
python: |
  FROM debian
  RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends python3 python3-venv > /dev/null \
   && python3 -m venv /opt/venv
  ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_QUIET=1 PIP_NO_COMPILE=0 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
  WORKDIR /app
web: |
  FROM python
  RUN pip install fastapi uvicorn flask gunicorn requests pyyaml
science: |
  FROM web
  RUN pip install numpy pandas scikit-learn matplotlib pillow
uv: |
  FROM python
  RUN pip install uv && uv init -q --bare --name app && uv add -q fastapi uvicorn
