"""What to do about the errors that do not tell their own cause."""

import re

_ADVICE = {
    r"(?s)-packages/(\w+/)*(\w+)\.py.{1,30}in <module>.*'NoneType' object has no attribute": (
        r"That module uses an optional package, probably \2, which is not installed."
    ),
    r"kombu/transport/redis\.py": "Install celery[redis].",
    r"(?s)sklearn.*(Can't get attribute|object has no attribute)|Can't get attribute.*sklearn": (
        "Another release of scikit-learn saved that model. Install the one that trained it."
    ),
    r"Can't get attribute '(\w+)' on <module '__main__'": (
        r"The script that saved this pickle defined \1 itself. Move that to a module, and save the pickle again."
    ),
    r"(?s)/cv2/.*lib(GL|xcb|glib|gthread)": "Install opencv-python-headless in place of opencv-python.",
    r"Missing staticfiles manifest": "Run `manage.py collectstatic` in a step.",
    r"(?s)sqlalchemy/dialects/postgresql/psycopg\.py.*No module named 'psycopg'": (
        "Install psycopg[binary], or write postgresql+psycopg2://. psycopg is the default from SQLAlchemy 2.1 on."
    ),
    r"Failed loading language .?'(\w+)": r"Install tesseract-ocr-\1.",
    r"libgomp\.so": "Install libgomp1.",
    r"requires gevent": "Install gevent.",
    r"no pq wrapper available": "Install libpq5, or psycopg[binary].",
    r"__call__\(\) missing 1 required positional argument: 'send'": (
        "That is an ASGI application under a WSGI server. Start it with uvicorn, or give gunicorn uvicorn's worker."
    ),
    r"cannot cache function .* no locator": "Set NUMBA_CACHE_DIR to a folder that the image's user can write.",
    r"unexpected keyword argument 'proxies'": "httpx 0.28 dropped it. Update what passes it, or pin httpx<0.28.",
    r"URI string without sqlalchemy": "Install SQLAlchemy 2 or later: pandas ignores an older one.",
    r"unsupported locale setting": "List that locale in /etc/locale.gen and run locale-gen, or use C.UTF-8.",
    r"No module named '(py)?audioop'": "Python 3.13 dropped audioop. Install audioop-lts.",
    r"No time zone found": "Install PyPI's tzdata. Debian has old names, such as US/Eastern, in tzdata-legacy.",
    r"denied: 'celerybeat-schedule": "Give beat a --schedule in a folder that the image's user can write.",
    r'error parsing value for field "(\w+)" from source "Env': r"Write the variable for \1 as JSON.",
    r"You must install at least one postgresql-client": "Install postgresql-client.",
    r"OSError: cannot open resource": "Install that font.",
    r"""(?s)(denied|Read-only file system).{0,12}['"]/\w+['"]|['"]/\w+['"]: Permission denied""": (
        "Make that folder in a step or, if the cluster mounts it, declare it a VOLUME."
    ),
    r"PermissionError|\bEACCES\b": (
        "Give the image's user that file and its folder or, if the cluster mounts the folder, declare it a VOLUME."
    ),
}


def on(log: str) -> str:
    found = ((re.search(pattern, log), text) for pattern, text in _ADVICE.items())
    return next((match.expand(text) for match, text in found if match), "")
