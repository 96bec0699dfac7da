#include "host/command/status/overview.h"

#include "host/command/status/earlier_runs.h"
#include "host/command/status/process_stats.h"
#include "host/command/status/report.h"
#include "host/json/convert.h"

/* Also enters each in `states`. */
static json_t *list_ids(const struct task_ref *entries, size_t count, json_t *states[CONDITIONS]) {
    json_t *ids = json_array();
    for (size_t i = 0; i < count; i++) {
        char id[TASK_LIST_ID_SIZE];
        task_list_format_id(&entries[i], id);
        convert_append(&ids, json_string(id));
        for (int each = 0; each < CONDITIONS; each++)
            if (entries[i].conditions & 1U << each) convert_append(&states[each], json_string(id));
    }
    return ids;
}

static json_t *describe(const struct script_stats *script_stats, const struct task_list *list) {
    json_t *states[CONDITIONS];
    for (int each = 0; each < CONDITIONS; each++) states[each] = json_array();
    json_t *order = list_ids(list->page, list->count, states);
    json_t *failing = list_ids(list->failing.first, list->failing.count, states);
    // clang-format off
    return json_pack("{so so so sb sI so so s{so so so so}}",
        "host", report_host(script_stats, list, NULL),
        "control", convert_text(process_control, SIZE_MAX),
        "database", convert_text(process_state, SIZE_MAX),
        "restarted", earlier_runs_exist(),
        "total", (json_int_t)list->matches,
        "order", order,
        "failing", failing,
        "states",
            "running", states[IS_RUNNING],
            "failing", states[IS_FAILING],
            "paused", states[IS_PAUSED],
            "overdue", states[IS_OVERDUE]);
    // clang-format on
}

json_t *overview_report(const struct script_stats *script_stats, const struct task_query *query) {
    struct task_list list;
    json_t *overview =
        task_list_take(&list, script_stats, query) ? describe(script_stats, &list) : NULL;
    task_list_free(&list);
    return overview;
}

json_t *overview_tasks(const struct script_stats *script_stats, const char *ids) {
    struct task_ref entries[TASK_LIST_MAX_PAGE];
    size_t count = 0;
    while (*ids && count < TASK_LIST_MAX_PAGE) {
        char id[TASK_LIST_ID_SIZE];
        size_t length = strcspn(ids, ",");
        snprintf(id, sizeof id, "%.*s", (int)length, ids);
        count += task_list_parse_id(script_stats, id, &entries[count]);
        ids += length + (ids[length] == ',');
    }
    return report_tasks(entries, count);
}
