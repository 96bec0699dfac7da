local holds = (...).holds

it("has a job on disk when the call returns, and starts no worker for it", holds [==[
  local result = host [[
    print(sched.queue(WHERE):after(0, "remind", { cart = 7 }), sched.stats().largest_workers)
    io.stdout:flush()
    os.execute "kill -KILL $PPID"]]
  same({ result.signal, result.stdout }, { 9, "1\t0\n" })
  local queue, seen = sched.queue(WHERE), nil
  queue:handle("remind", function(data, job) seen = { data.cart, job.id, job.attempt } end)
  finish(queue, "0 0 0")
  same(seen, { 7, 1, 1 })
]==])

it("runs jobs in order of time, and none early", holds [[
  local queue, order, now = sched.queue(WHERE), {}, sched.time()
  queue:at(now + 0.06, "note", "later")
  queue:at(now - 5, "note", "second")
  queue:at(now - 5, "note", "third")
  queue:at("2001-02-03 04:05", "note", "first", { tz = "Asia/Tokyo" })
  queue:after("1h", "note", "tomorrow")
  queue:after(math.huge, "note", "never")
  same(queue:list("pending", 1)[1].due, 981140700.0)
  queue:handle("note", function(text, job) order[#order + 1] = sched.time() >= job.due and text end)
  finish(queue, "2 0 0")
  same(order, { "first", "second", "third", "later" })
]])

it("replaces by key, cancels by key or id, and never reuses an id", holds [[
  local queue = sched.queue(WHERE)
  local first = queue:after("1h", "a", 1, { key = "it's; --" })
  local second = queue:after("2h", "b", 2, { key = "it's; --" })
  local jobs = queue:list "pending"
  same({ #jobs, jobs[1].id, jobs[1].handler, jobs[1].json, jobs[1].key }, { 1, second, "b", "2", "it's; --" })
  same({ queue:cancel(first), queue:cancel "it's; --", queue:cancel "it's; --" }, { false, true, false })
  local third = queue:submit "a"
  assert(first < second and second < third)
  same({ queue:cancel(tostring(third)), queue:cancel(third), counts(queue) }, { false, true, "0 0 0" })
]])

it("lets a running job be replaced or cancelled, and forgets that run", holds [[
  local queue, runs = sched.queue(WHERE), {}
  queue:handle("step", function(n, job)
    runs[#runs + 1] = n
    if n == 1 then queue:submit("step", 2, { key = job.key }) return end
    assert(queue:cancel(job.id))
    error "and there is no retry"
  end, { retry = { delay = 0 } })
  queue:submit("step", 1, { key = "k" })
  finish(queue, "0 0 0")
  same(runs, { 1, 2 })
]])

it("does not start a job that it has claimed ahead and then cancels", holds [[
  local queue, ran = sched.queue(WHERE), {}
  queue:batch(function() for n = 1, 600 do queue:submit("step", n, { key = "k" .. n }) end end)
  queue:handle("step", function(n)
    ran[n] = true
    if n % 100 == 0 then queue:cancel("k" .. n + 1) end
  end)
  sched.every_delay(0.005, function() if counts(queue) == "0 0 0" then sched.shutdown() end end)
  sched.run()
  for n = 2, 600 do same(ran[n], n % 100 ~= 1 or nil) end
]])

it("stores a batch whole or not at all", holds [[
  local queue = sched.queue(WHERE)
  raises("changed my mind", queue.batch, queue, function() queue:submit "a"; error "changed my mind" end)
  local results = queue:batch(function()
    queue:submit("a", 1, { key = "k" })
    queue:submit("a", 2, { key = "k" })
    same(sql "SELECT count(*) FROM sched_jobs", "0")
    pcall(queue.batch, queue, function() queue:submit "dropped"; error "inner" end)
    coroutine.wrap(function() queue:submit "b" end)()
    queue:cancel "absent"
  end)
  local jobs = queue:list "pending"
  same({ #jobs, #results, results[4], jobs[1].json }, { 2, 4, false, "2" })
  same({ jobs[1].id, jobs[2].id }, { results[2], results[3] })
]])

it("keeps other code's jobs out of a batch", holds [[
  local queue = sched.queue(WHERE)
  pcall(queue.batch, queue, function()
    assert(sched.submit(function() return queue:submit "kept" end, { on = "home" }):get())
    error "undone"
  end)
  coroutine.wrap(queue.batch)(queue, function() queue:submit "unfinished"; coroutine.yield() end)
  assert(queue:submit "kept")
  same(counts(queue), "2 0 0")
]])

it("takes a job from another program's transaction", holds [[
  local queue, seen = sched.queue(WHERE), {}
  queue:handle("mail", function(data) seen[#seen + 1] = data.to end)
  sched.poll()
  local insert = "BEGIN; INSERT INTO sched_jobs (handler, data) VALUES ('mail', '{\"to\": \"%s\"}'); %s;"
  sql(insert:format("nobody", "ROLLBACK") .. insert:format("Zoë", "COMMIT"))
  finish(queue, "0 0 0")
  same(seen, { "Zoë" })
]])

it("works under plain Lua", holds([[
  local queue, sum = sched.queue(WHERE), 0
  queue:submit("add", 42)
  queue:handle("add", function(n) sum = sum + n; sched.shutdown() end)
  sched.run()
  same({ sum, sql "SELECT count(*) FROM sched_jobs" }, { 42, "0" })
]], { lua = true }))

it("closes queues that have been dropped", holds [[
  for _ = 1, 20 do sched.queue(WHERE); collectgarbage() end
  assert(tonumber(read "/proc/self/status":match "Threads:%s*(%d+)") < 15)
]])

it("finds work for any of many idle handlers, however it comes and whatever else is queued", holds [[
  local queue, ran = sched.queue(WHERE), {}
  for i = 1, 30 do queue:handle("idle" .. i, function() ran[i] = true end) end
  local function runs(i, statement)
    sql(statement:format(i))
    eventually(function() return ran[i] end)
  end
  runs(1, "INSERT INTO sched_jobs (handler) VALUES ('idle%d')")
  runs(2, "INSERT INTO sched_jobs (handler, state, lapses) VALUES ('idle%d', 2, 1)") -- it has lost a host
  queue:batch(function() queue:submit "idle3" end, { on_complete = "idle4" })
  eventually(function() return ran[4] end)
  queue:batch(function() for i = 1, 60 do queue:after("1h", "foreign" .. i) end end)
  runs(5, "INSERT INTO sched_jobs (handler) VALUES ('idle%d')")
  finish(queue, "60 0 0")
]])
