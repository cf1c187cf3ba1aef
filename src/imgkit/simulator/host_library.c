/* Compiled as each library that a host's driver brings. hatch_build.py makes the header EXPORTS from the
 * list of their names. Each function is only room for the jump that the simulator writes into it. */
#include "simulator.h"

#define FUNCTION(name)                    \
    EXPORTED int name(void) {             \
        volatile long room[] = {1, 2, 3}; \
        return NOT_SUPPORTED * *room;     \
    }

#include EXPORTS

__attribute__((constructor)) static void begin(void) { imgkit_take_over_libraries(); }
