local holds = (...).holds

it("runs the due job with the highest priority first", holds [[
  local queue, order = sched.queue(WHERE), {}
  queue:batch(function()
    for n, priority in ipairs { 0, -5, 2147483647, 3, 0, -2147483647, 3 } do
      queue:submit("step", n, { priority = priority })
      queue:after("1h", "step", "future", { priority = n })
    end
  end)
  queue:handle("step", function(n) order[#order + 1] = n end)
  finish(queue, "7 0 0")
  same(order, { 3, 4, 7, 1, 5, 2, 6 })
  raises("priority must be a whole number", queue.submit, queue, "a", nil, { priority = 1.5 })
]])

it("runs the jobs of one serial value in turn, across handlers, and other values beside them", holds [[
  local queue, inside, seen, widest = sched.queue(WHERE), {}, {}, 0
  local VALUES = { "a", 'b "\\{,}', "NULL" }
  queue:batch(function()
    for n = 1, 36 do queue:submit(n % 2 == 0 and "even" or "odd", n, { serial = VALUES[n % 3 + 1] }) end
  end)
  local function step(n, job)
    local line = job.serial .. n % 2
    assert(not inside[job.serial] and n > (seen[line] or 0))
    inside[job.serial], seen[line], widest = true, n, widest + 1
    eventually(function() return widest >= 3 end)
    sched.sleep "1ms"
    inside[job.serial] = nil
  end
  for _, name in ipairs { "even", "odd" } do queue:handle(name, step, { concurrency = 4, retry = false }) end
  finish(queue, "0 0 0")
  same(widest, 36)
]])

it("lets a line go on when its head is removed, put off, dead, or has no handler", holds [[
  local queue, seen, LINE = sched.queue(WHERE), {}, { serial = "s" }
  local ids = queue:batch(function()
    queue:submit("stranger", 0, LINE)
    queue:after("1h", "step", "future", { serial = "s", priority = 9 })
    queue:submit("step", "replaced", { serial = "s", key = "k" })
    for _, data in ipairs { "cancelled", "deleted", "moved", "retried", "dead", "snoozed", "last" } do
      queue:submit("step", data, LINE)
    end
  end)
  same({ counts(queue), #queue:list "pending", sql "SELECT count(*) FROM sched_jobs WHERE state = 0" },
    { "10 0 0", 10, "3" })
  queue:after("1h", "step", nil, { key = "k" })
  queue:cancel(ids[4])
  sql(("DELETE FROM sched_jobs WHERE id = %d; UPDATE sched_jobs SET due = 2 * due WHERE id = %d")
    :format(ids[5], ids[6]))
  queue:handle("step", function(data, job)
    seen[#seen + 1] = data
    if data == "dead" then job:fail() elseif data == "snoozed" then job:snooze "1h" end
    assert(data == "last")
  end, { retry = { delay = "1h" } })
  eventually(function() return seen[4] end)
  finish(queue, "6 0 1")
  same(seen, { "retried", "dead", "snoozed", "last" })
]])

it("gets past a long line without claiming its jobs", holds [[
  local queue, others = sched.queue(WHERE), 0
  sql [=[WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
    INSERT INTO sched_jobs (handler, serial) SELECT 'step', 'hot' FROM n]=]
  queue:batch(function() for n = 1, 20 do queue:submit("step", n, { serial = n }) end end)
  queue:handle("step", function(n)
    if n then others = others + 1 else sched.sleep "1h" end
  end, { concurrency = 2 })
  settles(queue, "499 1 0")
  same({ others, sql "SELECT count(*) FROM sched_jobs WHERE fence > 0" }, { 20, "1" })
  same({ queue:purge "pending", counts(queue) }, { 499, "0 1 0" })
  sched.shutdown_now()
]])

it("frees a key and a serial value whose host has died", holds [==[
  local queue, seen = sched.queue(WHERE, { lease = "100ms" }), {}
  queue:submit("step", 1, { serial = "s", key = "k" })
  same(host [[local queue = sched.queue(WHERE, { lease = "200ms" })
    queue:handle("step", function() os.execute "kill -KILL $PPID" end)]].signal, 9)
  queue:submit("step", 2, { key = "k" })
  queue:submit("step", 3, { serial = "s" })
  queue:handle("step", function(n) seen[n] = true end)
  finish(queue, "0 0 0")
  same(seen, { nil, true, true })
]==])

it("shares a rate between hosts", holds [[
  local queues, starts, began = { sched.queue(WHERE), sched.queue(WHERE) }, {}, sched.now()
  queues[1]:batch(function() for _ = 1, 12 do queues[1]:submit "step" end end)
  for _, queue in ipairs(queues) do
    queue:handle("step", function() starts[#starts + 1] = sched.now() end, { rate = "100/s", concurrency = 4 })
  end
  finish(queues[1], "0 0 0")
  for n = 1, 12 do assert(starts[n] - began > (n - 1) * 0.01 - 0.001) end
  for _, rate in ipairs { 10, "0/s", "1.5/s", "10/", "/s", "10/parsec", "1/0s" } do
    raises('rate must be .* as in "10/s"', queues[1].handle, queues[1], "other", print, { rate = rate })
  end
]])

it("claims ahead for a rate that is too high for a commit each, and keeps to it", holds [[
  local queue, most, ran = sched.queue(WHERE), { fast = 0, slow = 0 }, 0
  queue:batch(function()
    for n = 1, 300 do queue:submit("fast", n) end
    for _ = 1, 3 do queue:submit "slow" end
  end)
  local function note_claims(name) most[name] = math.max(most[name], queue:stats { handler = name }.running) end
  local began = sched.now()
  queue:handle("slow", function() note_claims "slow" end, { rate = "50/s" })
  queue:handle("fast", function(n)
    ran = ran + (sched.now() - began > n / 5000 - 0.012 and 1 or 0)
    if n % 30 == 0 then note_claims "fast" end
  end, { rate = "5000/s" })
  finish(queue, "0 0 0")
  same({ ran, most.slow, most.fast > 2 }, { 300, 1, true })
]])

it("lets jobs with a serial value go ahead of one that waits for its key", holds [[
  local queue, ran = sched.queue(WHERE), {}
  queue:handle("step", function(name)
    ran[#ran + 1] = name
    if name == "old" then eventually(function() return ran[2] end) end
  end, { concurrency = 2 })
  queue:submit("step", "old", { key = "k" })
  eventually(function() return ran[1] end)
  queue:batch(function()
    queue:submit("step", "replacement", { key = "k", serial = "s" })
    queue:submit("step", "other", { serial = "s" })
  end)
  finish(queue, "0 0 0")
  same(ran, { "old", "other", "replacement" })
]])
