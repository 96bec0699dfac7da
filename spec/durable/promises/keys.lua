local holds = (...).holds

it("keeps or replaces as if_exists says, in a batch too", holds [[
  local queue, KEEP = sched.queue(WHERE), { key = "k", if_exists = "keep" }
  local first = queue:after("1h", "a", 1, KEEP)
  same({ queue:submit("b", 2, KEEP), queue:get("k").data }, { first, 1 })
  local ids = queue:batch(function()
    queue:submit("a", 3, KEEP)
    queue:submit("a", 4, { key = "k", if_exists = "Replace" })
    queue:submit("a", 5, KEEP)
  end)
  same({ ids[1], ids[3], ids[2] > first, queue:get("k").data, queue:get(first) }, { first, ids[2], true, 4 })
  assert(queue:cancel "k" and queue:submit "a" > ids[2])
  raises("if_exists needs a key", queue.submit, queue, "a", nil, { if_exists = "keep" })
]])

it("refuses a number for a key, with which cancel would remove another job", holds [[
  local queue = sched.queue(WHERE)
  raises("the key must be a string, as in", queue.submit, queue, "a", nil, { key = 7 })
  same({ queue:submit("a", nil, { key = "7" }), counts(queue) }, { queue:get("7").id, "1 0 0" })
]])

it("gives the key of a dead or finished job to a new one", holds [[
  local queue = sched.queue(WHERE)
  local dead, done = queue:submit("step", "bad", { key = "a" }), queue:submit("step", "good", { key = "b" })
  queue:handle("step", function(data) return assert(data == "good") end, { retry = false, keep = "1h" })
  settles(queue, "0 0 1")
  same({ queue:get("a").id, queue:get("b").id, queue:list("dead")[1].key }, { dead, done, "a" })
  local newer = queue:after("1h", "step", nil, { key = "a", if_exists = "keep" })
  assert(newer > done and queue:after("1h", "step", nil, { key = "b", if_exists = "keep" }) > newer)
  same({ queue:get("a").id, queue:get(dead).state, queue:retry(dead), queue:retry() }, { newer, "dead", false, 0 })
  sched.shutdown()
  sched.run()
  same({ queue:cancel "a", queue:retry "a", queue:submit("x", 1, { key = "a", if_exists = "keep" }) },
    { true, true, dead })
]])

it("retries only the newest of the dead jobs that had one key", holds [[
  local queue, last = sched.queue(WHERE), nil
  queue:handle("step", function(_, job) job:fail "no" end)
  for n = 1, 3 do last = queue:submit("step", n, { key = "k" }); settles(queue, "0 0 " .. n) end
  sched.shutdown()
  sched.run()
  same({ queue:retry(), queue:get("k").id, counts(queue) }, { 1, last, "1 0 2" })
]])

for how, change in pairs {
  replaced = "",
  cancelled = "queue:cancel 'k'",
} do
  it("starts no run beside that of a job with its key that was " .. how .. ", however long that lasts", holds([[
    local queue, log = sched.queue(WHERE, { lease = "300ms" }), {}
    local function lease() return tonumber(sql "SELECT lease FROM sched_locks") end
    queue:handle("step", function(n)
      log[#log + 1] = n
      if n ~= 1 then return end
      ]] .. change .. [[
      for later = 2, 4 do queue:submit("step", later, { key = "k" }) end
      queue:submit("step", "other")
      local first = lease()
      eventually(function() return log[2] and lease() > first + 150000 end)
      log[#log + 1] = "ended"
    end, { concurrency = 3, on = "home" })
    queue:submit("step", 1, { key = "k" })
    eventually(function() return log[4] end)
    finish(queue, "0 0 0")
    same({ log, sql "SELECT count(*) FROM sched_locks" }, { { 1, "other", "ended", 4 }, "0" })
  ]]))
end

it("never lets a one-shot displace a recurring job, nor fail its neighbours", holds [[
  local queue = sched.queue(WHERE)
  local id = queue:cron("@daily", "sync")
  raises('^[^"]*the key "sync" belongs to a recurring job', queue.submit, queue, "sync", nil, { key = "sync" })
  raises("recurring", queue.batch, queue, function() queue:submit "a"; queue:submit("a", 1, { key = "sync" }) end)
  same({ queue:submit("a", 1, { key = "sync", if_exists = "keep" }), counts(queue) }, { id, "1 0 0" })
  local calls = {}
  for i = 1, 10 do
    calls[i] = function() return (pcall(queue.submit, queue, "a", i, { key = i == 5 and "sync" or nil })) end
  end
  for i, call in ipairs(sched.all(calls)) do same(call:get(), i ~= 5) end
  same({ counts(queue), queue:get("sync").id }, { "10 0 0", id })
]])
