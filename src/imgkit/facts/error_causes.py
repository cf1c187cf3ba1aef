"""Tells from an error's text whether the image is at fault, or lacks something that only a cluster has."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from imgkit import vendors
from imgkit.facts import error_inputs
from imgkit.facts.error_inputs import Inputs
from imgkit.facts.tracebacks import Entry, Raised
from imgkit.guest.probe import absent_parts, mounted_code
from imgkit.vendors import Platforms

Need = Literal["device", "network", "mount", "variable", "argument", "memory", "privilege", "time"]


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_ABSENT_LIBRARY = (
    r"([\w+.-]+\.so[\d.]*)['\"]?(?:: cannot open shared| cannot found| not found|: No such)",
    r"(?:dlopen|load|find)(?: (?:shared )?library)? ['\"]?([\w+.-]+\.so[\d.]*\b)",
)
_HOST_PROGRAM = r"\b((nvidia|rocm|amd|npu|hl|xpu)-smi|ixsmi|nvidia-cuda-mps-\w+)"
_BROKEN = _any(
    *absent_parts.WORDINGS,
    r"PackageNotFoundError|DistributionNotFound|Could not import (module )?['\"]",
    r"undefined symbol|symbol lookup error|version `\w+_[\d.]+' not found|invalid ELF header|wrong ELF class",
    r"\b(Syntax|Indentation|Tab|Name)Error\b|syntax error|module '[\w.]+' has no attribute",
    r"binary incompatibility|compiled (using|against|with) NumPy|not compiled with \w+ (enabled|support)",
    r"exec format error|bad interpreter|^cannot start \S+: ",
    r"^In '\S+': Could not find '|TemplateNotFound|TemplateDoesNotExist",
    r"required file not found|playwright install|Unable to obtain driver for",
    r"install the \S+ (library|package|module|extra)|'ascii' codec can't|daemonic processes are not allowed",
    r"cannot cache function .* no locator|getpwuid\(\): uid not found|No username set in the environment",
    r"is not in the list of known backends|requires? .{1,60} to be installed",
    r"fatal error: \S+: No such file|Failed to find C compiler|InvalidCxxCompiler|cannot find -l",
    r"unsupported locale setting|ZoneInfoNotFoundError|No time zone found|\[E050\] Can't find model",
    r"MissingBackendError|Can't get attribute|OSError: cannot open resource",
    r"AttributeError: .{1,80} (was|has been) removed in|suitable TLS CA certificate",
    r"^TypeError: .{0,80}no longer supported|APIRemovedIn|no such method exists",
    r"InvalidParameterError: .* Got '\w+' instead|DatabaseError: file is not a database|Unable to avoid copy",
    r"Missing staticfiles manifest|UnknownServiceError|detected dubious ownership|External data path does not exist",
    r"Protobuf Gencode/Runtime|Descriptors cannot (not )?be created|generated code in .{1,80} depends on",
    r"Invalid value for .{1,60}: '[^']+' is not (one of|a valid)",
    r"unrecognized (argument|option)|no such (option|command)|(?<!\d\] )invalid (choice|option|argument:)",
    r"unknown (option|argument|flag|command)|'\$\{?\w+\}?' is not a valid|value: '\$",
)
_DEVICE = _any(
    _HOST_PROGRAM,
    r"\b(no|requires?|needs?|without) (an? |any |at least \w+ |usable |available |visible |supported )*"
    r"((CUDA|NVIDIA|AMD|ROCm|HIP)[ -])?(GPUs?|NPUs?|accelerators?|CUDA devices?)\b",
    r"\b(GPUs?|NPUs?|CUDA|ROCm|HIP)( devices?| driver)? (is |are |was )?"
    r"(required|needed|(not |un)(available|found|detected))",
    r"deserialize object on a CUDA device|only supported with GPUs|cuInit|nvmlInit|/dev/(nvidia|dri|video|snd)",
    r"/dev/(fuse|infiniband)|fuse: device not found",
)
# Asserted in the failing line, with no message. JAX asserts the last where it has skipped every platform.
_ASKS_FOR_DEVICE = re.compile(r"(cuda|npu|xpu)\.(is_available|device_count)|_default_backend is not None")
_NETWORK = _any(
    r"(name|host) resolution|Name or service not known|(could not|couldn't|unable to|failed to) (resolve|translate) ",
    r"Name does not resolve|no such host|host not found|dns error|gaierror|EAI_AGAIN|\bENOTFOUND|UnknownHost",
    r"Network is unreachable|No route to host|Connection refused|ECONNREFUSED|Connect call failed|NoBrokersAvailable",
    r"(could not|couldn't|cannot|can't|unable to|failed to) (connect|establish|reach|download)|connection failed",
    r"\b\w*Connect(ion)?(Error|Timeout)\b|ServerSelectionTimeout|LocalEntryNotFound|Cannot assign requested address",
    r"Cannot send a request, as the client has been closed|connection to server on socket|through socket '",
)
# What a pod's security context, or the node's settings, allow.
_PRIVILEGE = _any(r"ulimit: .*(not permitted|cannot modify)|\bsysctl: |/proc/sys/|mount: .*(permission|must be super)")
_OFFLINE = ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")
_MEMORY = _any(r"\bMemoryError|(cannot|can't|unable to) allocate|bad_alloc|out of memory|Resource temporarily unavail")
_SHARED_MEMORY = _any(r"insufficient shared memory|/dev/shm|shared memory (segment|object)|shm.*No space left")
_ARGUMENT = _any(
    r"arguments? (are|is) required|one of the arguments .* is required|Missing (option|argument|command|operand)s?\b",
    r"required (argument|option|flag)|too few arguments|Missing mandatory value|\s--?\w[\w-]*'? is required",
    r"(provide|specify|pass|give) .{0,30}\s--\w|EOFError: EOF when reading|not a (tty|terminal)",
)
# What a shell leaves of `--port $PORT`.
_EMPTY_OPTION = _any(r"requires an argument|expected one argument|'' is not a valid|invalid \w+ value: ''")
_UNSET = _any(
    r"\b(not (been )?(set|defined|provided|specified|configured|found)|unset|undefined|missing|required|empty)\b",
    r"\b(must (be )?(set|specif|provid|defin)|unbound variable|(please|to) (set|provide|define|export)|set the)",
    r"^(set|export) ",
)
_VARIABLE = re.compile(
    r"(?<![\w/.-])(?:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|TOKEN|PASSWORD|PORT|HOST|RANK|MODEL|BUCKET)\b"
    r"|(?<=\$)[A-Z]\w+|(?<=variable )[A-Z]{2}\w+|\b[A-Z]{2}\w+(?=: (?:unbound|parameter)| environment)"
    r"|\bPG[A-Z]{4,}\b|\b[A-Z]{3}\w*(?= (?:must be|needs to be|is not|isn't|not) set| is (?:unset|empty))"
)
_BY_SHELL = re.compile(r"(?:line \d+|\S: \d+): ([A-Z][A-Z0-9_]+): ")
# What `${1:?}` and `set -u` say.
_ARGUMENT_BY_SHELL = re.compile(r"(?:line \d+|\S: \d+): \$?[1-9]: (?!(command )?not found)")
# How a compiled or frozen program dies of reading an argument that it did not get.
_PAST_THE_ARGUMENTS = _any(
    r"^IndexError: list index out of range|index out of range \[1\] with length 1|the len is 1 but the index is 1",
    r"thread \"main\" java.lang.ArrayIndexOutOfBoundsException: Index 0 out of bounds for length 0",
)
# These say where the image's own software is, so it is the image that must set them.
_OF_THE_IMAGE = re.compile(
    r"(CUDA|ROCM|HIP|ASCEND|JAVA|SPARK|HADOOP|LLVM|MPI|NCCL)_\w*(HOME|PATH|ROOT|DIR)|LD_\w+|PYTHON\w*|LC_\w+"
    r"|DJANGO_SETTINGS_MODULE|FLASK_APP|TESSDATA_PREFIX|NO_SUCHFILE|(KERAS|DGL)_BACKEND|GIT_(PYTHON_\w+|EXEC_PATH)"
)
# Libraries recommend these after any error.
_FOR_DEBUGGING = re.compile(
    r"(?m)^.*\b(HYDRA_FULL_ERROR|CUDA_LAUNCH_BLOCKING|\w+_(BACKTRACE|VERBOSE|DEBUG|LOGS|FILTERING|DSA))=.*"
)
_CREDENTIAL = _any(
    r"\b(no|missing|locate|find|provide|set the) .{0,20}(api.?key|token|credentials|password)\b",
    r"\b(api.?key|token|credentials?|password)\b.{0,40}(required|missing|must be|not (set|found|provided|configured))",
    r"You must specify a region|Service host/port is not set|Invalid kube-config file|DefaultAzureCredential failed",
)
_SETTINGS = _any(r"validation errors? for \w*(Settings|Config|Env)\w*[\s\S]*(field required|type=missing)")
_IMPORTS_FROM = re.compile(r"""sys\.path\.(?:insert|append)\([^'"\n]*['"](/[\w./-]+).*\s+(?:import|from) (\w+)""")
_READS_SETTINGS = re.compile(r"pydantic_settings/|pydantic/(v1/)?env_settings")
_DENIED = _any(
    r"Permission denied|Read-only file system|readonly database|\bEACCES\b|\bEROFS\b|No usable temporary dir"
)
_ABSENT = _any(
    r"No such file|NO_SUCHFILE|\bENOENT\b|FileNotFound|not found|(does not|doesn't) exist",
    r"is not a (valid|local|file|dir)|: Not a directory",
    r"(can't|cannot|could not|couldn't|unable to|failed to) (open|find|load|access|read|stat|locate)|missing|mount",
    r"Repo id must be|Incorrect path|empty",
    r"\b(no|nothing|zero|0|expect\w*|needs?|requires?|put|place)\b.{0,60}\b(in|into|at|under|from)\b",
)
_FOUND_NOTHING = re.compile(
    r"(\S+\.)?(IndexError|KeyError|StopIteration|ZeroDivisionError|No(Section|Option)Error)"
    r"|.*(NoneType|empty|No objects|at least one|not enough values|0 sample|num_samples=0)"
)
_PATH = re.compile(r"(?<![\w:/.])(?:\.{0,2}/|[\w.-]+/)[\w.+@/-]*\w|(?<=['\"])[\w.-]+\.\w{2,11}(?=['\"])")
_SOFTWARE = re.compile(
    r"/(usr|lib\w*|s?bin|app|src|code|home|root|nonexistent|tmp|proc|sys|opt(?!/ml/)|var(?!/run/))(/|$)"
)
_ONLY_FOR_MOUNTS = re.compile(r"/mnt/|/opt/ml(/|$)")
_OF_A_SYSTEM = re.compile(r"/etc/(ssl|pki|fonts|passwd|group|protocols|services|mime\.types|localtime|timezone)")
_FOR_DATA = re.compile(r"(?i)/\.?(models?|weights|checkpoints?|ckpts?|datasets?|secrets?)(?=/|$)")
_CODE, _SETTINGS_SUFFIX = r"\.(py|sh)$", r"\.(?:ya?ml|json|toml|ini|cfg|conf)\b"
_FOR_SETTINGS = re.compile(rf"/conf(igs?)?(?=/[^/]+{_SETTINGS_SUFFIX})")
# Its data or its results would be lost with its container, if it made such a folder itself.
_FOR_OUTPUT = re.compile(
    r"/(data|out|outputs?|results?|artifacts|exports?|checkpoints|reports|shared|backups?|archive|state|storage|scratch)"
)
_OF_A_SECRET = re.compile(r"(SECRET|KEY|TOKEN|PASSWORD)$")
_WEIGHTS = (".gguf", ".safetensors")
# A line that a program logged on its way, and did not end on.
_ASIDE = re.compile(r"(?i)^.{0,60}\b(\w*warning|warn|info|debug|notice)\b|^\W?[IW]\d{4} |^\S+ [IW] ")
# Celery logs all that is written to standard error as a warning.
_ENDS_ON = re.compile(r"(?i)((?!\W*(warn|info|debug|notice))\S+: )?error: |\[[^]]*WARNING/\w+\] [\w.]+Error: ")


class Cause(NamedTuple):
    """What the command lacks from outside, and which one. With no `need`, the image is at fault."""

    need: Need | None = None
    subject: str = ""


FAULT = Cause()


@dataclass(frozen=True)
class Setting:
    """Where the command ran. `volumes` are mounted, or declared. `has_files` tells whether a folder holds anything.

    With `expands`, a shell put its `arguments` together. `text_of` reads a file.
    """

    known: Platforms
    env: Mapping[str, str] = field(default_factory=dict)
    workdir: str = "/"
    volumes: tuple[str, ...] = ()
    has_files: Callable[[str], bool] = lambda _: False
    expands: bool = False
    arguments: tuple[str, ...] = ()
    text_of: Callable[[str], str] = lambda _: ""


def explain(entry: Entry, setting: Setting) -> Cause | None:
    """None if nothing tells. The last exception counts before its causes, unless it only says that an import failed."""
    if is_aside(entry):
        return None
    for raised in entry.chain:
        if cause := next(_causes(raised, setting), None):
            return cause
    is_import = any(re.match(r"(\S+\.)?(Import|ModuleNotFound)Error\b", each.text) for each in entry.chain)
    if is_import or _breaks_a_library(entry.chain[0]):
        return FAULT
    return next((cause for raised in entry.chain for cause in _behind_own_line(raised, setting)), None)


def _breaks_a_library(raised: Raised) -> bool:
    """Whether an installed module's own top level fails on a name, as where a package that it needs is absent."""
    last = raised.frames[-1][0] if raised.frames else ""
    return bool(re.search(r"-packages/(?!.*__main__).*in <module>", last)) and raised.text.startswith("AttributeError")


def explain_message(message: str, source: str, setting: Setting) -> Cause | None:
    """Of what a script printed as it gave up."""
    inputs = error_inputs.of_message(source, message) or error_inputs.near_message(source, message)
    return next(_absent_inputs(inputs, True, setting), None)


def explain_stack(log: str, setting: Setting) -> Cause | None:
    """Of a stack in JavaScript or Ruby, whose first frame of the application's own may read a variable."""
    frames = re.findall(r"(?<![\w:/])(/[\w./-]+\.(?:[cm]?js|rb)):(\d+)", log)
    own = ((path, int(line)) for path, line in frames if not re.search("node_modules|/usr/", path))
    near = (error_inputs.near_line(setting.text_of(path), line) for path, line in list(own)[:1])
    return next((cause for inputs in near for cause in _absent_inputs(inputs, False, setting)), None)


def is_aside(entry: Entry) -> bool:
    return not entry.is_traceback and bool(_ASIDE.search(entry.summary)) and not _ENDS_ON.match(entry.summary)


def is_denial(text: str) -> bool:
    return bool(_DENIED.search(text))


def denied_paths(text: str) -> list[str]:
    """Those that an error names, without that of the program which says so."""
    return _PATH.findall(re.sub(r"^\S+: (line )?\d+: ", "", text)) if is_denial(text) else []


def explain_settings(lines: Entry) -> Cause | None:
    return Cause("variable") if _SETTINGS.search(lines.chain[0].text) else None


def _unset_field(raised: Raised, setting: Setting) -> Cause:
    """pydantic's settings read each field from the variable of its name, after a prefix that their class may have."""
    callers = re.findall(r'File "(?![^"]*/pydantic)(/[^"]+)', " ".join(each[0] for each in raised.frames))
    source = setting.text_of(callers[-1]) if callers else ""
    prefixes = re.findall(r"""env_prefix *= *["'](\w*)""", source) or [""]
    fields = re.findall(r"(?im)^(\w+)\n\s*field required", raised.text)
    is_known = fields and len(prefixes) == 1 and re.search(rf"(?m)^\s+{fields[0]}:", source)
    return Cause("variable", (prefixes[0] + fields[0]).upper() if is_known else "")


def lacks_device(text: str, known: Platforms) -> bool:
    """Whether an error comes of a missing device, or of a library that the host's driver would bring."""
    if absent := _absent_libraries(text):
        drivers = [pattern for each in known.values() for pattern in each.driver_libraries]
        return all(any(fnmatchcase(name, pattern) for pattern in drivers) for name in absent)
    return any(re.search(sign, text, re.IGNORECASE) for each in known.values() for sign in each.signs.no_device)


def lacks_driver_library(text: str) -> bool:
    """Whether all that does not load is of NVIDIA's driver, which has more libraries than the simulated one."""
    absent = _absent_libraries(text)
    return bool(absent) and lacks_device(text, vendors.builtin())


def _absent_libraries(text: str) -> list[str]:
    return [name for pattern in _ABSENT_LIBRARY for name in re.findall(pattern, text)]


def _causes(raised: Raised, setting: Setting) -> Iterator[Cause]:
    """The surest first."""
    text, source = raised.text, raised.source
    if _absent_libraries(text):
        yield Cause("device") if lacks_device(text, setting.known) else FAULT
    if re.search(_HOST_PROGRAM + r"'?(: .*not found|: No such|$)", text):
        yield Cause("device")
    if text.startswith("ModuleNotFoundError"):
        yield from _code_from_a_mount(raised, setting)
    if _BROKEN.search(text) or (text.startswith("FileNotFoundError") and "_execute_child" in source):
        yield next((each for each in _files(text, setting) if each.subject in setting.volumes), FAULT)
    if lacks_device(text, setting.known) or _DEVICE.search(text):
        yield Cause("device")
    if _PRIVILEGE.search(text):
        yield Cause("privilege")
    if text.startswith("AssertionError") and _ASKS_FOR_DEVICE.search(source):
        yield Cause("device")
    if _SHARED_MEMORY.search(text):
        yield Cause("memory", "shared memory")
    if _MEMORY.search(text):
        yield Cause("memory")
    if _DENIED.search(text):
        yield from _files(text, setting)
        yield from (Cause("mount", each) for each in denied_paths(text) if _FOR_OUTPUT.fullmatch(each))
        yield FAULT
    if _NETWORK.search(text):
        yield _offline(setting) if re.search("(?i)huggingface|LocalEntry", text) else Cause("network")
    yield from _variables(text, source, setting)
    reads_settings = any(_READS_SETTINGS.search(frame[0]) for frame in raised.frames)
    if _SETTINGS.search(text) or (reads_settings and re.search("(?i)field required", text)):
        yield _unset_field(raised, setting)
    if _ARGUMENT.search(text) or (text.startswith(("IndexError", "ValueError")) and "argv" in source):
        yield Cause("argument")
    is_frozen = not any(frame[1:] for frame in raised.frames) and not setting.arguments
    if _ARGUMENT_BY_SHELL.search(text) or (is_frozen and _PAST_THE_ARGUMENTS.search(text)):
        yield Cause("argument")
    if setting.expands and _EMPTY_OPTION.search(text):
        yield Cause("variable")
    if _ABSENT.search(text):
        yield from sorted(_files(text, setting), key=lambda each: not each.need)
    if re.search(
        r"No such file or directory( \(os error 2\))?\s*$", text
    ):  # as of a socket or a watch, which name no path
        given = (each.rpartition("=")[2] for each in (*setting.arguments, *setting.env.values()))
        mounts = (mount_of(each, setting) for each in given if re.fullmatch(r"/[\w./-]+", each))
        yield from (Cause("mount", each) for each in mounts if each and not _PATH.search(text))


def _code_from_a_mount(raised: Raised, setting: Setting) -> Iterator[Cause]:
    """A model may bring its own code, in a folder that a module puts on the path just before it imports that."""
    own, _ = raised.own_frame or ("", 0)
    importer = setting.text_of(own) if own else ""
    for folder, module in _IMPORTS_FROM.findall(importer):
        is_the_models = _FOR_DATA.search(folder) and f"'{module}'" in raised.text and not setting.has_files(folder)
        if is_the_models and (mount := mount_of(folder, setting)):
            yield Cause("mount", mount)
    is_by_name = own and any("import_module(" in line for each in raised.frames if own in each[0] for line in each[1:])
    module = "".join(re.findall(r"No module named '(\w+)'", raised.text)[:1])
    chosen = (re.split("[.:]", each)[0] for each in (*setting.env.values(), *setting.arguments))
    is_users = module and (mounted_code.is_module(module) or module in chosen)
    for folder in (each for each in setting.env.get("PYTHONPATH", "").split(":") if each.startswith("/")):
        is_mounted = (is_by_name and mount_of(folder, setting)) or (is_users and mounted_code.is_folder(folder))
        yield from [Cause("mount", folder)] * bool(is_mounted and not setting.has_files(folder))


def _behind_own_line(raised: Raised, setting: Setting) -> Iterator[Cause]:
    path, line = raised.own_frame or ("", 0)
    inputs = error_inputs.of_line(setting.text_of(path), line) if path else Inputs()
    yield from _absent_inputs(inputs, inputs.gives_up or bool(_FOUND_NOTHING.match(raised.text)), setting)


def _absent_inputs(inputs: Inputs, found_nothing: bool, setting: Setting) -> Iterator[Cause]:
    """A folder that is absent may give no error, but an empty list or an empty configuration."""
    # A secret's default may be there only to be refused.
    wanted = (*inputs.variables, *(each for each in inputs.optional if inputs.gives_up and _OF_A_SECRET.search(each)))
    yield from (Cause("variable", name) for name in wanted if not setting.env.get(name) and not is_the_images(name))
    yield from [Cause("variable")] * (inputs.gives_up and inputs.reads_by_name)
    texts = (*(setting.env.get(name, "") for name in (*inputs.variables, *inputs.optional)), *inputs.texts)
    named = (re.match(rf"/\w[\w./-]*|[\w./-]+{_SETTINGS_SUFFIX}", each) for each in texts if found_nothing)
    paths = (posixpath.normpath(posixpath.join(setting.workdir, each[0])) for each in named if each)
    for path in sorted(paths, key=lambda each: bool(_FOR_OUTPUT.match(each))):
        if mount := mount_of(path, setting) or path * _is_placeholder(path, setting):
            yield Cause("mount", path if _FOR_SETTINGS.search(path) else mount)


def _is_placeholder(path: str, setting: Setting) -> bool:
    """A file of settings with only a comment or `{}` in it holds the place for a ConfigMap."""
    is_of_settings = re.search(f"{_SETTINGS_SUFFIX}$", path)
    text = setting.text_of(path) if is_of_settings else ""
    return bool(text.strip()) and not re.sub(r"(?m)^\s*[#;].*|[\s{}-]", "", text)


def _offline(setting: Setting) -> Cause:
    """An image that turns downloads off has the model in its cache, unless that is mounted."""
    if not any(setting.env.get(name, "").lower() in ("1", "true", "yes", "on") for name in _OFFLINE):
        return Cause("network")
    cache = setting.env.get("HF_HUB_CACHE") or setting.env.get("HF_HOME")
    mount = mount_of(cache + "/hub", setting) if cache else ""
    return Cause("mount", mount) if mount else FAULT


def is_the_images(variable: str) -> bool:
    return bool(_OF_THE_IMAGE.fullmatch(variable))


def _variables(text: str, source: str, setting: Setting) -> Iterator[Cause]:
    text = _FOR_DEBUGGING.sub("", text)
    names = _BY_SHELL.findall(text)
    if text.startswith("KeyError") and "environ" in source:
        names += re.findall(r"'(\w+)'", text)
    if _UNSET.search(text):
        names += _VARIABLE.findall(text)
    if re.search("None|^AssertionError", text):
        names += re.findall(r"""(?:getenv|environ\.get)\(['"](\w+)|['"](\w+)['"] in os\.environ""", source)
    names = ["".join(each) for each in names]
    if any(map(is_the_images, names)):
        return
    yield from (Cause("variable", name) for name in names if not setting.env.get(name))
    if _CREDENTIAL.search(text) and not _SETTINGS.search(text):
        yield Cause("variable")


def paths_in(text: str, workdir: str) -> list[str]:
    return [posixpath.normpath(posixpath.join(workdir, each)) for each in _PATH.findall(text)]


def is_of_the_project(path: str, workdir: str) -> bool:
    """Whether it is code or settings, of a kind that is as often copied into an image as mounted."""
    return bool(re.search(_CODE, path) or (path.startswith(workdir) and _FOR_SETTINGS.search(path)))


def _files(text: str, setting: Setting) -> Iterator[Cause]:
    """For each path in a message about a file. A denied write is the image's fault, but for one in a volume."""
    for path in paths_in(text, setting.workdir):
        mount = _volume_of(path, setting) if _DENIED.search(text) else mount_of(path, setting)
        if _ONLY_FOR_MOUNTS.match(path):
            mount = mount or mount_of(path + "/", setting)
        if mount:
            yield Cause("mount", mount)
        elif re.match(r"FileNotFoundError|\S+: can't open file", text):
            yield FAULT


def _volume_of(path: str, setting: Setting) -> str:
    return next((each for each in setting.volumes if (path + "/").startswith(each.rstrip("/") + "/")), "")


def mount_of(path: str, setting: Setting) -> str:
    """The folder that a cluster would mount to give this path. A folder that has files is the image's own."""
    if volume := _volume_of(path, setting):
        return volume
    # Only the image's own processes share that folder, so an image that names it must also make it.
    if posixpath.dirname(path) == setting.env.get("PROMETHEUS_MULTIPROC_DIR", "").rstrip("/"):
        return ""
    if re.search(r"-packages/|\.so$", path) or _OF_A_SYSTEM.match(path):
        return ""
    if re.search(_CODE, path):
        folder = posixpath.dirname(path)
        return folder if mounted_code.is_folder(folder) and not setting.has_files(folder) else ""
    is_in_workdir = setting.workdir != "/" and path.startswith(setting.workdir.rstrip("/") + "/")
    if (named := _FOR_DATA.search(path)) or (is_in_workdir and (named := _FOR_SETTINGS.search(path))):
        folder = path[: named.end()]
    elif path.endswith(_WEIGHTS):
        return path
    elif _SOFTWARE.match(path) or is_in_workdir or re.fullmatch(r"/[^/]*\.[^/]*", path):
        return ""
    else:
        folder = (re.match(r"/((etc|opt|var/run|run|mnt)/)?[^/]*", path) or ["/"])[0]
    return "" if setting.has_files(folder) else folder
