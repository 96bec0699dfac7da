local holds = (...).holds

it("keeps an unchanged declaration's time, and replaces a changed one", holds [[
  local function declare(verb, ...)
    local queue = sched.queue(WHERE)
    local id, jobs = queue[verb](queue, ...), queue:list "pending"
    same({ #jobs, jobs[1].id, jobs[1].key }, { 1, id, "report" })
    return { id, jobs[1].due }, jobs[1].json
  end
  local first = declare("every_rate", "1h", "report", { a = 1 })
  same({ declare("every_rate", 0, 3600, "report", { a = 2 }) }, { first, '{"a":2}' })
  local slower = declare("every_rate", "2h", "report")
  assert(slower[1] > first[1] and slower[2] >= first[2] + 3600)
  local yearly = declare("cron", "0 3 1 1 *", "report", nil, { tz = "Asia/Tokyo" })
  same(os.date("!%m-%d %H:%M", math.tointeger(yearly[2])), "12-31 18:00")
  same(declare("cron", "0 3 1 1 *", "report", nil, { tz = "Asia/Tokyo" }), yearly)
]])

it("asks for keys where two declarations would replace each other", holds [[
  local queue = sched.queue(WHERE)
  same(queue:cron("@daily", "report", 1), queue:cron("@daily", "report", 1))
  raises("give each a key", queue.cron, queue, "@daily", "report", 2)
  queue:cron("@daily", "report", 2, { key = "second" })
  assert(queue:cancel "report")
  queue:every_delay("1h", "report")
  same(counts(queue), "2 0 0")
]])

it("runs each occurrence once, though three hosts declare it", holds [==[
  local hosts = {}
  for i = 1, 3 do hosts[i] = function() return host [[
    local queue = sched.queue(WHERE)
    queue:every_rate(0, "5ms", "tick", nil, { missed = "all" })
    local count = 0
    queue:handle("tick", function(_, job)
      print(("%.0f"):format(job.due * 1e6))
      count = count + 1
      if count == 8 then sched.shutdown() end
    end)]] end
  end
  local slots = {}
  for _, task in ipairs(sched.all(hosts)) do
    assert(task:get().ok, task:get().stderr)
    for slot in task:get().stdout:gmatch "%d+" do slots[#slots + 1] = tonumber(slot) end
  end
  table.sort(slots)
  for i = 2, 24 do same(slots[i] - slots[i - 1], 5000) end
]==])

it("follows `missed` after downtime", holds [[
  local queue, runs = sched.queue(WHERE), {}
  queue:batch(function()
    for _, missed in ipairs { "all", "once", "skip" } do
      queue:every_rate("10d", "tick", nil, { key = "rate " .. missed, missed = missed })
      queue:cron("@yearly", "tick", nil, { key = "cron " .. missed, missed = missed, tz = "UTC" })
    end
    queue:every_delay("10d", "tick", nil, { key = "delay" })
  end)
  local years = tonumber(os.date "!%Y") - 2020
  sql(("UPDATE sched_jobs SET due = CASE WHEN key LIKE 'cron%%' THEN 1609459200000000 ELSE due - %d END")
    :format(35 * 86400 * 1000000))
  queue:handle("tick", function(_, job) runs[job.key] = (runs[job.key] or 0) + 1 end)
  eventually(function()
    local future = 0
    for _, job in ipairs(queue:list "pending") do future = future + (job.due > os.time() and 1 or 0) end
    return future == 7
  end)
  finish(queue, "7 0 0")
  same(runs, { ["rate all"] = 3, ["rate once"] = 1, ["cron all"] = years, ["cron once"] = 1, delay = 1 })
]])

it("counts missed occurrences on the handler's task, and skips only one that is a minute late", holds [[
  local queue, runs, missed = sched.queue(WHERE), {}, {}
  local DAY = 86400
  local lateness = { once = 25 * DAY, skip = 25 * DAY, late = 61, ["nearly late"] = 1 }
  for name, seconds in pairs(lateness) do
    queue:every_rate(0, "10d", name, nil, { missed = name == "once" and "once" or "skip" })
    sql(("UPDATE sched_jobs SET due = due - %d WHERE handler = '%s'"):format(seconds * 1000000, name))
    queue:handle(name, function() runs[name] = (runs[name] or 0) + 1 end, { on = "home" })
  end
  eventually(function() return runs.once and runs["nearly late"] and sched.stats().missed >= 6 end)
  for _, task in ipairs(sched.tasks()) do missed[task:info().name] = task:info().missed end
  finish(queue, "4 0 0")
  same(runs, { once = 1, ["nearly late"] = 1 })
  same(missed, { once = 2, skip = 3, late = 1, ["nearly late"] = 0 })
]])

it("keeps a dead occurrence, and goes on to the next", holds [[
  local queue, runs = sched.queue(WHERE), {}
  queue:every_rate(0, "1ms", "tick", { n = 1 }, { missed = "all" })
  queue:handle("tick", function(_, job)
    runs[#runs + 1] = { job.attempt, job.due }
    if #runs <= 2 then error("broken", 0) end
    sched.shutdown()
  end, { retry = { attempts = 2, delay = 0 } })
  sched.run()
  local dead = queue:list("dead")[1]
  same({ counts(queue), dead.error, dead.json, dead.due, dead.schedule }, { "1 0 1", "broken", '{"n":1}', runs[1][2] })
  same({ runs[2], runs[3][1], math.floor((runs[3][2] - runs[1][2]) * 1e3 + 0.5) }, { { 2, runs[1][2] }, 1, 1 })
]])

it("ends a cron job after its last year, but not before a run that it is owed", holds [[
  local queue, runs = sched.queue(WHERE), {}
  local PAST = "CRON_TZ=utc 0 0 0 1 1 ? 2020-2021"
  for _, key in ipairs { "all", "once", "skip", "fails", "replaced" } do
    queue:cron("@yearly", "tick", nil, { key = key })
  end
  queue:cron(PAST, "tick", nil, { key = "replaced" })
  sql(("UPDATE sched_jobs SET due = 1577836800000000,"
    .. " recurrence = 'cron ' || replace(key, 'fails', 'once') || ' UTC %s'"):format(PAST))
  queue:cron(PAST, "tick", nil, { key = "once" })
  same(counts(queue), "4 0 0")
  queue:handle("tick", function(_, job)
    runs[job.key] = (runs[job.key] or 0) + 1
    assert(job.key ~= "fails")
  end, { retry = 1 })
  finish(queue, "0 0 1")
  same(runs, { all = 2, once = 1, fails = 1 })
]])

it("goes on running a stored expression whose step is now refused", holds [[
  local queue, runs = sched.queue(WHERE), 0
  queue:cron("@yearly", "tick")
  sql "UPDATE sched_jobs SET due = 1577836800000000, recurrence = 'cron once UTC 0 0 1 */18 *'"
  raises("every_rate", queue.cron, queue, "0 0 1 */18 *", "tick")
  queue:handle("tick", function() runs = runs + 1 end)
  eventually(function() return runs == 1 end)
  finish(queue, "1 0 0")
  same(os.date("!%m-%d %H:%M", math.tointeger(queue:list("pending")[1].due)), "01-01 00:00")
]])
