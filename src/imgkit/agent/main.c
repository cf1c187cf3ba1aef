#include "agent.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **words) {
    if (count > 2 && !strcmp(words[1], "watch")) return watch(words + 2);
    if (count == 4 && !strcmp(words[1], "connect")) return relay(words[2], words[3]);
    if (count == 3 && !strcmp(words[1], "tar")) return tar_without_code(words[2]);
    if (count == 2 && !strcmp(words[1], "wait")) return getchar() != EOF;
    fputs("usage: imgkit-agent watch COMMAND... | connect ADDRESS PORT | tar FOLDER | wait\n", stderr);
    return 2;
}
