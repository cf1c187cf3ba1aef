"""The advice for errors that do not tell their own cause."""

import pytest

from imgkit.verify.trial import advice

KOMBU = 'File "/lib/site-packages/kombu/transport/redis.py", line 387, in <module>'


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (f"{KOMBU}\nAttributeError: 'NoneType' object has no attribute 'Redis'", "probably redis"),
        ("TypeError: FastAPI.__call__() missing 1 required positional argument: 'send'", "ASGI"),
        ("RuntimeError: cannot cache function 'f': no locator available for file '/app/a.py'", "NUMBA_CACHE_DIR"),
        ("TypeError: Client.__init__() got an unexpected keyword argument 'proxies'", "httpx<0.28"),
        ("ImportError: Using URI string without sqlalchemy installed.", "SQLAlchemy 2"),
        ("ZoneInfoNotFoundError: 'No time zone found with key US/Eastern'", "tzdata-legacy"),
        ("ModuleNotFoundError: No module named 'pyaudioop'", "audioop-lts"),
        ("locale.Error: unsupported locale setting", "C.UTF-8"),
        (f"{KOMBU}\nModuleNotFoundError: No module named 'packaging'", "celery[redis]"),
        ("AttributeError: Can't get attribute '_Cols' on <module 'sklearn.compose'>", "release of scikit-learn"),
        ("AttributeError: Can't get attribute 'clean' on <module '__main__'>", "defined clean itself"),
        ('File "/lib/cv2/__init__.py"\nImportError: libGL.so.1: cannot open', "opencv-python-headless"),
        ("ValueError: Missing staticfiles manifest entry for 'a.css'", "collectstatic"),
        ("ImportError: no pq wrapper available.", "libpq5"),
        ("OSError: cannot open resource", "font"),
        ("TesseractError: (1, \"Failed loading language 'deu'\")", "tesseract-ocr-deu"),
        ("File \"/sqlalchemy/dialects/postgresql/psycopg.py\"\nNo module named 'psycopg'", "psycopg2://"),
        ("OSError: libgomp.so.1: cannot open shared object file", "libgomp1"),
        ("RuntimeError: gevent worker requires gevent 24.10.1 or higher", "Install gevent"),
        ("PermissionError: [Errno 13] Permission denied: '/cache'", "Make that folder"),
        ("mkdir: cannot create directory '/cache': Permission denied", "Make that folder"),
        ("PermissionError: [Errno 13] Permission denied: '/app/a.log'", "Give the image's user"),
        ("AttributeError: 'NoneType' object has no attribute 'predict'", ""),
    ],
)
def test_an_error_gets_its_own_advice(log, said):
    assert (said in advice.on(log), bool(advice.on(log))) == (True, bool(said))
