#pragma once

namespace npu_logging {
class LogContext {};
}
