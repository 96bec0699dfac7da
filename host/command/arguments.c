#include "host/command/arguments.h"

#include "host/command/history/retention.h"
#include "host/command/status/listen_address.h"
#include "host/command/status/task_list.h"
#include "host/vm/log.h"

#include <getopt.h>
#include <lua.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define CONTROL_VARIABLE "SCHED_CONTROL"

static const char HELP[] =
    "Usage: sched [OPTIONS] SCRIPT [ARGS...]   run a Lua script, then its tasks\n"
    "       sched [OPTIONS] -e CODE            the same, for code on the command line\n"
    "       sched check SCRIPT [ARGS...]       list its tasks and where each would run\n"
    "       sched run SCRIPT NAME [ARGS...]    run that one task once, in the foreground\n"
    "       sched [OPTIONS] crontab FILE... [--system] [--check] [--queue WHERE]\n"
    "                                          run crontabs, as cron would\n"
    "       sched next EXPR [--tz ZONE] [--after TIME] [-n N] [--epoch]\n"
    "                                          print a cron expression's next N times (5)\n"
    "       sched status [TEXT] [--json] [-n N] [--offset N]\n"
    "                                          show a running host, and N of its tasks (50)\n"
    "       sched pause|resume|trigger|cancel NAME [--all] [--interrupt]\n"
    "                                          steer a task, given by name or as --id ID\n"
    "       sched trigger NAME --wait          run it now, and exit with its outcome\n"
    "       sched reload                       load the script again, and say if that worked\n"
    "       sched history [NAME] --state WHERE [--output] [--failed] [--since TIME]\n"
    "                     [-n N] [--json]      list the last N runs (50)\n"
    "       sched queue WHERE list|stats|retry|cancel\n"
    "                                          inspect and mend a durable queue\n"
    "\n"
    "Options:\n"
    "  -w, --workers N       use at most N threads (default: the cores, at least 4,\n"
    "                        and more while jobs block)\n"
    "      --grace TIME      how long runs may finish after SIGINT or SIGTERM (30s)\n"
    "      --control PATH    the socket for status and steering; those commands also\n"
    "                        take it from " CONTROL_VARIABLE "\n"
    "      --listen ADDRESS  serve a status page and /metrics at PORT or HOST:PORT\n"
    "      --state WHERE     remember named tasks and their runs, in an SQLite file\n"
    "                        or at a postgresql:// address\n"
    "      --keep LIMITS     how long or how many of a task's runs (30d,1000)\n"
    "      --log-format F    text (the default) or json\n"
    "      --log-level L     trace, debug (the default), info, warning or error\n"
    "  -h, --help            show this text\n"
    "  -v, --version         show the version\n"
    "\n"
    "For crontab:\n"
    "      --system          entries have a user column, as in /etc/crontab\n"
    "      --check           list the entries, and run nothing\n"
    "      --queue WHERE     share a queue, so that one of several hosts runs each entry\n"
    "\n"
    "A SCRIPT of - is read from standard input. SIGHUP reloads the script.\n"
    "A second SIGINT or SIGTERM interrupts the runs.\n"
    "The exit status is 0; or 1 if the script raised an error or a task failed and\n"
    "nobody collected its error; or 2 for bad usage.\n";

static const struct option OPTIONS[] = {
    {"workers", required_argument, NULL, 'w'},
    {"grace", required_argument, NULL, 'g'},
    {"control", required_argument, NULL, 'c'},
    {"listen", required_argument, NULL, 'L'},
    {"state", required_argument, NULL, 'S'},
    {"keep", required_argument, NULL, 'K'},
    {"since", required_argument, NULL, 'I'},
    {"failed", no_argument, NULL, 'F'},
    {"output", no_argument, NULL, 'O'},
    {"log-format", required_argument, NULL, 'f'},
    {"log-level", required_argument, NULL, 'l'},
    {"tz", required_argument, NULL, 'z'},
    {"after", required_argument, NULL, 'A'},
    {"epoch", no_argument, NULL, 's'},
    {"json", no_argument, NULL, 'j'},
    {"limit", required_argument, NULL, 'n'},
    {"offset", required_argument, NULL, 'o'},
    {"all", no_argument, NULL, 'a'},
    {"id", required_argument, NULL, 'd'},
    {"interrupt", no_argument, NULL, 'i'},
    {"wait", no_argument, NULL, 'W'},
    {"system", no_argument, NULL, 'Y'},
    {"check", no_argument, NULL, 'C'},
    {"queue", required_argument, NULL, 'Q'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {NULL, 0, NULL, 0},
};

/* The options of every form that starts a host. */
#define HOST_OPTIONS "SKwgcLflhv"

static const struct form {
    const char *verb;
    enum command command;
    const char *options; /* the letter of each that it takes */
    const char *operand; /* what it takes at most one of, among its options; or NULL */
} SCRIPT = {NULL, COMMAND_RUN, HOST_OPTIONS "e", NULL},
  FORMS[] = {
      {"check", COMMAND_CHECK, HOST_OPTIONS "e", NULL},
      {"run", COMMAND_RUN_TASK, "wgflh", NULL},
      {"crontab", COMMAND_CRONTAB, HOST_OPTIONS "YCQ", NULL},
      {"next", COMMAND_NEXT, "zAsnh", "expression"},
      {"history", COMMAND_HISTORY, "SIFOjnh", "name"},
      {"status", COMMAND_CONTROL, "cjnoh", "name"},
      {"pause", COMMAND_CONTROL, "cadh", "name"},
      {"resume", COMMAND_CONTROL, "cadh", "name"},
      {"trigger", COMMAND_CONTROL, "cadWh", "name"},
      {"cancel", COMMAND_CONTROL, "cadih", "name"},
      {"reload", COMMAND_CONTROL, "ch", "name"},
};

__attribute__((format(printf, 1, 2))) static enum exit_status usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("sched: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs(" (see sched --help)\n", stderr);
    va_end(arguments);
    return STATUS_USAGE;
}

static enum exit_status read_count(const char *option, const char *text, long most, long *count) {
    char *end;
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): getopt sets a required argument
    *count = strtol(text, &end, 10);
    if (end == text || end[strspn(end, " \t\r\n")] || *count < 0 || *count > most)
        return usage_error("%s must be a whole number from 0 to %ld, not \"%s\"", option, most,
                           text);
    return STATUS_GO_ON;
}

static enum exit_status check_listen(const char *text) {
    struct listen_address address;
    const char *problem = listen_address_parse(&address, text);
    return problem ? usage_error("--listen \"%s\" is not an address: %s", text, problem)
                   : STATUS_GO_ON;
}

static enum exit_status read_grace(const char *text, lsched_nanos *grace) {
    const char *problem = lsched_parse_duration(text, strlen(text), grace);
    if (!problem && *grace < 0) problem = "it cannot be negative";
    return problem ? usage_error("--grace \"%s\" is not a duration: %s", text, problem)
                   : STATUS_GO_ON;
}

static enum exit_status read_keep(const char *text, struct retention *keep) {
    const char *problem = retention_parse(text, keep);
    return problem ? usage_error("--keep \"%s\" is not a limit: %s", text, problem) : STATUS_GO_ON;
}

static enum exit_status read_log_format(const char *text, bool *json) {
    *json = strcasecmp(text, "json") == 0;
    if (*json || strcasecmp(text, "text") == 0) return STATUS_GO_ON;
    return usage_error("--log-format must be text or json, not \"%s\"", text);
}

static enum exit_status read_log_level(const char *text, struct invocation *invocation) {
    enum lsched_log_level *level = &invocation->log_level;
    if ((invocation->log_successes = strcasecmp(text, "trace") == 0)) text = "debug";
    if (strcasecmp(text, "warn") == 0) text = "warning";
    for (*level = LSCHED_LOG_DEBUG; *level <= LSCHED_LOG_ERROR; ++*level)
        if (strcasecmp(text, log_level_name(*level)) == 0) return STATUS_GO_ON;
    return usage_error("--log-level must be trace, debug, info, warning or error, not \"%s\"",
                       text);
}

static enum exit_status read_limit(const char *text, struct invocation *invocation) {
    if (invocation->command == COMMAND_HISTORY)
        return read_count("-n", text, INT32_MAX, &invocation->count);
    if (invocation->command != COMMAND_NEXT)
        return read_count("-n", text, TASK_LIST_MAX_PAGE, &invocation->count);
    char *end;
    invocation->count = strtol(text, &end, 10);
    if (!*end && invocation->count > 0) return STATUS_GO_ON;
    return usage_error("-n must be a whole number of at least 1, not \"%s\"", text);
}

/* Reads the option at `optind`. */
static enum exit_status read_option(const struct form *form, struct invocation *invocation) {
    const char *word = invocation->argv[optind];
    int option = getopt_long(invocation->argc, invocation->argv, "+:e:w:n:hv", OPTIONS, NULL);
    int letter = option == ':' ? optopt : option;
    if (!strchr(form->options, letter))
        return form->verb && option != '?' ? usage_error("%s does not take %s", form->verb, word)
                                           : usage_error("unknown option %s", word);
    switch (option) {
    case 'w': return read_count("--workers", optarg, LSCHED_MAX_WORKERS, &invocation->workers);
    case 'g': return read_grace(optarg, &invocation->grace);
    case 'f': return read_log_format(optarg, &invocation->log_json);
    case 'l': return read_log_level(optarg, invocation);
    case 'L': return check_listen(invocation->listen = optarg);
    case 'n': return read_limit(optarg, invocation);
    case 'o': return read_count("--offset", optarg, INT32_MAX, &invocation->offset);
    case 'K': return read_keep(optarg, &invocation->keep);
    case 'S': invocation->state = optarg; break;
    case 'I': invocation->since = optarg; break;
    case 'F': invocation->failed = true; break;
    case 'O': invocation->output = true; break;
    case 'c': invocation->control = optarg; break;
    case 'z': invocation->zone = optarg; break;
    case 'A': invocation->after = optarg; break;
    case 'd': invocation->id = optarg; break;
    case 's': invocation->epoch = true; break;
    case 'j': invocation->json = true; break;
    case 'a': invocation->all = true; break;
    case 'i': invocation->interrupt = true; break;
    case 'W': invocation->wait = true; break;
    case 'Y': invocation->system = true; break;
    case 'C': invocation->command = COMMAND_CHECK_CRONTAB; break;
    case 'Q': invocation->queue = optarg; break;
    case 'e':
        if (invocation->code) return usage_error("-e can be given only once");
        invocation->code = optarg;
        break;
    case 'h': fputs(HELP, stdout); return STATUS_SUCCESS;
    case 'v': puts("sched " LSCHED_VERSION " (" LUA_RELEASE ")"); return STATUS_SUCCESS;
    default: return usage_error("%s needs a value", word);
    }
    return STATUS_GO_ON;
}

/* An expression with a negative minute deserves a better answer than "unknown option". */
static bool is_option(const char *word, const struct form *form) {
    return word[0] == '-' && word[1] &&
           (form->command != COMMAND_NEXT || word[strcspn(word, "= \t")] != ' ');
}

static enum exit_status check_control(struct invocation *invocation) {
    bool is_reload = strcmp(invocation->verb, "reload") == 0;
    if (is_reload && invocation->operand) return usage_error("reload takes no name");
    if (invocation->wait && invocation->all)
        return usage_error("--wait is for one task; choose it with --id, and not --all");
    if (!is_reload && strcmp(invocation->verb, "status") != 0 &&
        !invocation->operand == !invocation->id)
        return usage_error("%s needs a task's name, or else --id", invocation->verb);
    if (!invocation->control) invocation->control = getenv(CONTROL_VARIABLE);
    if (invocation->control && *invocation->control) return STATUS_GO_ON;
    return usage_error("%s needs the host's socket: give --control PATH or set " CONTROL_VARIABLE,
                       invocation->verb);
}

/* Takes the task's name out from between the script and its arguments. */
static enum exit_status take_task_name(struct invocation *invocation) {
    int name = invocation->script + 1;
    if (!invocation->script || name == invocation->argc)
        return usage_error("run needs a script and a task's name");
    if (invocation->state || invocation->control || invocation->listen)
        return usage_error("run starts no host; to run a task in one, use trigger NAME --wait");
    invocation->operand = invocation->argv[name];
    for (invocation->argc--; name < invocation->argc; name++)
        invocation->argv[name] = invocation->argv[name + 1];
    return STATUS_GO_ON;
}

/* Moves the crontab at `optind` to just after the earlier ones, over options that have been read.
 */
static void take_crontab(struct invocation *invocation) {
    if (!invocation->script) invocation->script = optind;
    invocation->argv[invocation->script + invocation->crontabs++] = invocation->argv[optind];
}

/* What each form needs, once all its words have been read. */
static enum exit_status check_complete(struct invocation *invocation) {
    if (!invocation->state && (invocation->keep.age || invocation->keep.runs))
        return usage_error("--keep needs --state");
    switch (invocation->command) {
    case COMMAND_HISTORY:
        return invocation->state ? STATUS_GO_ON
                                 : usage_error("history needs the host's --state WHERE");
    case COMMAND_CONTROL: return check_control(invocation);
    case COMMAND_RUN_TASK: return take_task_name(invocation);
    case COMMAND_CRONTAB:
    case COMMAND_CHECK_CRONTAB:
        return invocation->crontabs ? STATUS_GO_ON : usage_error("crontab needs a file");
    case COMMAND_NEXT:
        return invocation->operand ? STATUS_GO_ON : usage_error("next needs a cron expression");
    default:
        return invocation->script || invocation->code ? STATUS_GO_ON
                                                      : usage_error("no script given");
    }
}

/* NULL if the word is not a verb. After -e, any other word than `check` names a script. */
static const struct form *find_form(const char *word, const struct invocation *invocation) {
    for (const struct form *form = FORMS; form < FORMS + sizeof FORMS / sizeof *FORMS; form++)
        if (strcmp(word, form->verb) == 0 && (!invocation->code || strchr(form->options, 'e')))
            return form;
    return NULL;
}

static void take_verb(const struct form *form, struct invocation *invocation) {
    invocation->command = form->command;
    invocation->verb = form->verb;
    if (form->command == COMMAND_RUN_TASK) invocation->grace = 0; /* Ctrl-C acts at once */
    invocation->count = form->command == COMMAND_NEXT ? 5 : TASK_LIST_PAGE;
}

/* Options may come before and after a verb, and among its operands. They end at a script's name. */
enum exit_status arguments_parse(int argc, char **argv, struct invocation *invocation) {
    *invocation =
        (struct invocation){.argc = argc, .argv = argv, .workers = -1, .grace = 30 * LSCHED_SECOND};
    if (argc > 1 && strcmp(argv[1], "queue") == 0) {
        invocation->command = COMMAND_QUEUE;
        return STATUS_GO_ON;
    }
    const struct form *form = &SCRIPT;
    for (bool options = true; optind < argc && (!invocation->script || invocation->crontabs);) {
        const char *word = argv[optind];
        if (options && is_option(word, form) && strcmp(word, "--") != 0) {
            enum exit_status status = read_option(form, invocation);
            if (status != STATUS_GO_ON) return status;
            continue;
        }
        if (options && strcmp(word, "--") == 0)
            options = false;
        else if (options && form == &SCRIPT && find_form(word, invocation))
            take_verb(form = find_form(word, invocation), invocation);
        else if (form->command == COMMAND_CRONTAB)
            take_crontab(invocation);
        else if (!form->operand)
            invocation->script = optind;
        else if (invocation->operand)
            return usage_error("%s takes one %s; put it in quotes", form->verb, form->operand);
        else
            invocation->operand = word;
        optind++;
    }
    return check_complete(invocation);
}
