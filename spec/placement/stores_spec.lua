-- Jobs that only store into a table run side by side, and their stores are made at home.
local script = require "spec.support.script"

-- `wait(tasks)` is sched.run in one pass, and the waits of a live script in the other.
local function holds(source)
  return function()
    for _, wait in ipairs { "sched.run()", "for _, task in ipairs(tasks) do task:wait() end" } do
      script.holds_in_both(("local results, tasks = {}, {}; local function wait() %s end; %s")
        :format(wait, source))()
    end
  end
end

-- Three jobs run `job` at once, with `i` from 1 to 3.
local function overlap(case)
  return holds(([[
    local function failed(list, pattern)
      for _, task in ipairs(list) do raises(pattern, task.get, task) end
      return true
    end
    %s
    for i = 1, 3 do tasks[i] = sched.submit(function(task) meet(3); %s end) end
    wait()
    for _, task in ipairs(tasks) do assert(placed(task) == "any", task:info().reason) end
    assert(%s)
  ]]):format(case.setup or "", case.job, case.check))
end

describe("jobs that only store into a table", function()
  for _, case in ipairs {
    { "fill it", job = "results[i] = i * i", check = "table.concat(results, ' ') == '1 4 9'" },
    { "store nil and false", setup = "results.a, results[1], results[2], results[3] = 0, 0, 0, 0",
      job = "results[i] = nil; results[-i] = false",
      check = "#results == 0 and results[-2] == false and results.a == 0" },
    { "store captures as themselves, and one new table as one", setup = "local token = {}",
      job = "local row = { token }; results[i], results[-i] = row, row",
      check = "results[2] == results[-2] and results[2][1] == token" },
    { "leave the last one's value under a key that they all write, whichever ends last",
      setup = "local store = sched.shared 'order'",
      job = "repeat until (store:get 'ended' or 0) == 3 - i; results.last = i; store:incr 'ended'",
      check = "results.last == 3" },
    { "append in due order, whichever ends last", setup = "local store = sched.shared 'order'; results[1] = 0",
      job = "repeat until (store:get 'ended' or 0) == 3 - i; " ..
        "results[#results + 1] = i; table.insert(results, -i); store:incr 'ended'",
      check = "table.concat(results, ' ') == '0 1 -1 2 -2 3 -3'" },
    { "append what a call returns", setup = "local function work(n) return { n } end",
      job = "table.insert(results, work(i)); table.insert(results, ('%d!'):format(i))",
      check = "#results == 6 and results[3][1] == 2 and results[6] == '3!'" },
    { "read the length of one table to index another", setup = "local source = { 1, 2 }",
      job = "local row = {}; row[#source + 1] = i; results[i] = row", check = "results[2][3] == 2" },
    { "append to a choice of lists", setup = "local even = {}",
      job = "table.insert(i % 2 == 0 and even or results, i)",
      check = "table.concat(results) == '13' and table.concat(even) == '2'" },
    { "append nothing for nil", job = "results[#results + 1] = i ~= 2 and i or nil",
      check = "table.concat(results) == '13'" },
    { "append to one list and store into another", setup = "local state = { errors = {} }",
      job = "if i == 2 then results[i] = i else state.errors[#state.errors + 1] = i end",
      check = "results[2] == 2 and table.concat(state.errors) == '13'" },
    { "append over what the value's own code appended",
      setup = "local function inner() table.insert(results, 0); table.insert(results, 0); return 9 end",
      job = "results[#results + 1] = inner()", check = "table.concat(results) == '909090'" },
    { "append around a hole that the value's own code leaves",
      setup = "local function inner(n) table.insert(results, 0); table.insert(results, n) end",
      job = "results[#results + 1] = inner(i)",
      check = "results[2] == 1 and results[4] == 2 and results[6] == 3 and not results[0]" },
    { "keep what a <close> handler stores after a stray yield",
      job = "local _ <close> = setmetatable({}, { __close = function() results[i] = i end }); coroutine.yield()",
      check = "#results == 3 and failed(tasks, 'yield from outside')" },
    { "keep what they stored before an error", job = "results[i] = i; error 'boom'",
      check = "#results == 3 and failed(tasks, 'boom')" },
    { "fail for a nil key as plain Lua does", job = "results[i] = i; results[nil] = i",
      check = "#results == 3 and failed(tasks, 'index is nil')" },
    { "keep what they stored before they were cancelled",
      job = "results[i] = i; task:cancel(true); while true do end",
      check = "#results == 3 and tasks[1]:state() == 'cancelled'" },
  } do
    it(case[1], overlap(case))
  end

  it("keep what they stored before a timeout #slow", holds [[
    for i = 1, 2 do
      tasks[i] = sched.submit(function() results[i] = i; while true do end end, { timeout = "250ms" })
    end
    wait()
    for i, task in ipairs(tasks) do assert(results[i] == i and select(2, pcall(task.get, task)).kind == "timeout") end
  ]])

  it("keep the stores of every attempt", holds [[
    for i = 1, 3 do
      tasks[i] = sched.submit(function(task)
        local attempt = task:info().attempt
        results[i * 10 + attempt] = i
        assert(attempt == 2)
      end, { retry = { attempts = 2, delay = "1ms" } })
    end
    wait()
    assert(results[21] == 2 and results[22] == 2)
  ]])

  it("store in due order", holds [[
    for i = 1, 3 do tasks[i] = sched.after("1h", function() results.last = i end) end
    for i = 3, 1, -1 do tasks[i]:reschedule "1ms" end
    wait()
    assert(results.last == 1)
  ]])

  it("keep a table that they both store and return as one table", holds [[
    for i = 1, 3 do tasks[i] = sched.submit(function() local row = {}; results[i] = row; return row end) end
    wait()
    assert(results[2] == tasks[2]:get())
  ]])

  it("store nothing if they are cancelled first", holds [[
    for i = 1, 3 do tasks[i] = sched.submit(function() meet(2); results[i] = i end) end
    tasks[2]:cancel()
    wait()
    assert(results[1] == 1 and results[2] == nil and results[3] == 3)
  ]])

  it("are not held up by one that is paused", script.holds_in_both [[
    local results, tasks = {}, {}
    for i = 1, 3 do tasks[i] = sched.submit(function() meet(2); results[i] = i end) end
    tasks[1]:pause()
    assert(tasks[3]:wait() and results[1] == nil and results[3] == 3)
    assert(tasks[1]:resume() and sched.run() and results[1] == 1)
  ]])

  it("have stored by the time that after_run is called", holds [[
    local seen = 0
    sched.configure { after_run = function(task) seen = seen + results[tonumber(task:info().name)] end }
    for i = 1, 3 do tasks[i] = sched.submit(function() results[i] = i end, { name = tostring(i) }) end
    wait()
    sched.poll()
    assert(seen == 6)
  ]])

  it("store at each of their periodic runs", holds [[
    local store = sched.shared "runs"
    for i = 1, 2 do
      tasks[i] = sched.every_delay(0, "1ms", function() results[store:incr "n"] = i end, { times = 5 })
    end
    wait()
    assert(#results == 10)
  ]])

  for what, job in pairs {
    ["append periodically"] = '"1ms", function() results[#results + 1] = i end',
    ["store faster than home could apply it"] = '"1us", function() results[i] = i end',
  } do
    it("take turns if they " .. what, script.holds_in_both(([[
      local results, task = {}
      for i = 1, 2 do task = sched.every_rate(%s, { times = 3 }) end
      assert(sched.run() and placed(task) == "pinned" and results[1] == 1 and table.concat(results):find "2")
    ]]):format(job)))
  end

  it("may outnumber the workers", holds [[
    sched.configure { workers = 2 }
    for i = 1, 500 do tasks[i] = sched.submit(function() meet(2); results[i], results.last = i, i end) end
    wait()
    assert(#results == 500 and results.last == 500)
  ]])

  it("append after what the script has done to the list between their runs", holds [[
    for round = 1, 2 do
      for i = 1, 50 do tasks[i] = sched.submit(function() results[#results + 1] = round * 100 + i end) end
      wait()
      assert(table.remove(results, 1) == 100 + round)
    end
    for i = 1, 98 do assert(results[i] == (i <= 48 and 102 + i or 152 + i)) end
  ]])

  it("take turns to append to a list with holes", script.holds_in_both [[
    local results, plain, task = { [2] = 0 }, { [2] = 0 }
    for i = 1, 3 do
      task = sched.submit(function() results[#results + 1] = i end)
      plain[#plain + 1] = i
    end
    assert(sched.run() and table.concat(results) == table.concat(plain) and placed(task) == "pinned")
  ]])

  it("store in the caller when the scheduler is full", holds [[
    sched.configure { max_pending = 2, on_reject = "caller_runs" }
    for i = 1, 4 do tasks[i] = sched.submit(function() results[i] = i end) end
    assert(results[3] == 3)
    wait()
    assert(table.concat(results) == "1234")
  ]])

  it("finish after a shutdown", script.holds_in_both [[
    local results = {}
    for i = 1, 20 do sched.submit(function() results[i] = i end) end
    sched.shutdown()
    assert(sched.await_termination() and #results == 20)
  ]])

  it("keep their stores when one of them shuts down at once", holds [[
    for i = 1, 3 do
      tasks[i] = sched.submit(function()
        results[i] = i
        meet(3)
        if i == 3 then sched.shutdown_now() end
      end)
    end
    wait()
    assert(#results == 3)
  ]])

  it("are never seen half done by a live script", script.holds_in_both [[
    local results, store = {}, sched.shared "flags"
    for i = 1, 2 do
      sched.submit(function() results[i] = i; store:set("began", true); os.execute "sleep 0.05"; results[-i] = i end)
    end
    eventually(function() return store:get "began" end)
    assert(results[1] == 1 and results[-1] == 1 and results[2] == results[-2])
  ]])

  for name, job in pairs {
    ["reads the table"] = "results[i] = #results + 1",
    ["keeps the index that it appends at"] = "local n = #results + 1; results[n] = n",
    ["keeps the length that it appends after"] = "local n = #results; results[n + 1] = n + 1",
    ["appends and stores"] = "results[#results + 1] = 0; results[i] = i",
    ["stores at a choice of indexes"] = "results[i == 2 and 2 or #results + 1] = i",
    ["stores at a choice of lengths"] = "results[(i == 2 and 1 or #results) + 1] = i",
    ["uses the length for another table"] = "table.insert(results, next { [#results + 1] = 0 } + 0)",
    ["stores at another table's length"] = "results[#{ table.unpack({ 1, 2 }, 1, i - 1) } + 1] = i",
    ["inserts through another table"] =
      "table.insert(setmetatable({ table.unpack({ 1, 2 }, 1, i - 1) }, { __newindex = results }), i)",
    ["inserts at a position"] = "table.insert(results, i, i)",
    ["inserts at a position that a call returns"] = "table.insert(results, (function() return i, i end)())",
    ["inserts at a position from its varargs"] = "(function(...) table.insert(results, ...) end)(i, i)",
    ["waits"] = "sched.sleep(0); results[i] = i",
    ["shares something else that changes"] = "count = count + 1; results[i] = i",
  } do
    it("take turns if each also " .. name, script.holds_in_both(([[
      local results, count, task = {}, 0
      for i = 1, 3 do task = sched.submit(function() %s end) end
      assert(sched.run() and table.concat(results) == "123" and placed(task) == "pinned")
    ]]):format(job)))
  end

  it("take turns if they are the children of a job on a worker", script.holds_in_both [[
    local parent = sched.submit(function()
      local results, children = {}, {}
      for i = 1, 3 do children[i] = sched.submit(function() results[i] = sched.worker() end) end
      for _, child in ipairs(children) do child:wait() end
      return table.concat(results) == tostring(sched.worker()):rep(3)
    end)
    assert(sched.run() and parent:get())
  ]])
end)
