#include "agent.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **words) {
    if (count > 2 && !strcmp(words[1], "watch")) return watch(words + 2);
    if (count == 4 && !strcmp(words[1], "connect")) return relay(words[2], words[3]);
    fputs("usage: imgkit-agent watch COMMAND... | connect ADDRESS PORT\n", stderr);
    return 2;
}
