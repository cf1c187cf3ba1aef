# A stand-in that, like CANN's script, works in bash only and reads a variable that may be unset.
ASCEND_HOME_PATH=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../cann-9.0.0")
export ASCEND_HOME_PATH LD_LIBRARY_PATH=$ASCEND_HOME_PATH/lib64:$LD_LIBRARY_PATH
