#include "raise.h"

#include "test.h"

#include <signal.h>
#include <unistd.h>

void signals_prepare(void)
{
    signal(SIGINT, SIG_DFL);
}

void ctrl_c_ignore(void)
{
    signal(SIGINT, SIG_IGN);
}

bool ctrl_c_is_ignored(void)
{
    struct sigaction action;
    return !sigaction(SIGINT, NULL, &action) && action.sa_handler == SIG_IGN;
}

void signal_raise(int number)
{
    CHECK_EQ(kill(getpid(), number), 0);
}
