local holds = (...).holds

it("comes back as it went in", holds [[
  local deep = {}
  for _ = 2, 100 do deep = { deep } end
  local shared = { 1 }
  local values = {
    { math.maxinteger, math.mininteger, 1, 1.0, 0.1, 1e308, 5e-324, 2^53 },
    { text = "naïve 日本語 😀 \0 \"\\\n\x7f", [""] = {}, ["ключ"] = { a = { { b = false } } }, ["1"] = true },
    { 1, sched.null, { gone = sched.null } }, { shared, shared }, {}, "", 0, false, deep, ("x"):rep(1048574),
  }
  local queue, seen = sched.queue(WHERE), {}
  queue:batch(function()
    for _, value in ipairs(values) do queue:submit("keep", value) end
    queue:submit "keep"
  end)
  queue:handle("keep", function(data) seen[#seen + 1] = { data } end)
  finish(queue, "0 0 0")
  for i = 1, #values + 1 do same(seen[i], { values[i] }) end
]])

it("is refused, with its path, if JSON cannot hold it", holds [[
  local queue, loop, deep, wide = sched.queue(WHERE), { next = {} }, {}, { ("x"):rep(50) }
  loop.next.back = loop
  for _ = 1, 100 do deep = { deep } end
  for _ = 1, 60 do wide = { wide, wide } end
  for pattern, data in pairs {
    ["data%.a%[2%] is a function"] = { a = { 1, print } },
    ['data%["two words"%] is NaN'] = { ["two words"] = 0 / 0 },
    ["data is infinite"] = math.huge,
    ["data%.file is a userdata"] = { file = io.stdout },
    ["data%.s is not valid UTF%-8"] = { s = "\xff" },
    ["has a name that is not valid UTF%-8"] = { ["\xff"] = 1 },
    ["data has a key with a NUL"] = { ["a\0b"] = 1 },
    ["data%.gaps has the key 3; a table must be a list without gaps"] = { gaps = { 1, nil, 3 } },
    ["data has the key 7"] = { [7] = true },
    ['data has the key "n"'] = { 1, n = 1 },
    ["data%.next%.back is a table that contains itself"] = loop,
    ["nested deeper than 100"] = deep,
    ["data%[1%].* takes the JSON past the limit of 1048576"] = wide,
    ["data takes the JSON past"] = ("\n"):rep(600000),
    ["__pairs"] = setmetatable({}, { __pairs = next }),
  } do raises(pattern, queue.submit, queue, "keep", data) end
  same(counts(queue), "0 0 0")
]])

it("makes a job dead at once if another program stored it malformed", holds [[
  local queue, seen = sched.queue(WHERE), {}
  sql "INSERT INTO sched_jobs (handler, data) VALUES ('keep', '{oops'), ('keep', '[1]')"
  queue:handle("keep", function(data) seen[#seen + 1] = data end)
  finish(queue, "0 0 1")
  local dead = queue:list("dead")[1]
  same({ seen, dead.json, dead.attempts }, { { { 1 } }, "{oops", 1 })
  assert(dead.error:find "not valid JSON", dead.error)
]])

it("is taken from another program whenever it is valid JSON", holds [==[
  local queue, seen, rows = sched.queue(WHERE), {}, {}
  local VALID = {
    { ' [ 1 ,\r\n\t{ "a" : [ ] , "a" : null } ] ', { 1, { a = sched.null } } },
    { "null" }, { "-0", 0 }, { "1E+2", 100.0 },
    { "18446744073709551616", 2.0 ^ 64 }, { "-9223372036854775808", math.mininteger }, { "-1e999", -math.huge },
    { "0." .. ("1"):rep(400), 1 / 9 }, { [[{"\u0000": "\ud83d\ude00\u00E9\/\b"}]], { ["\0"] = "😀é/\b" } },
    { [["\ud800 \udc00\ud800\u0041"]], "\u{fffd} \u{fffd}\u{fffd}A" }, { '\u{feff}"x"', "x" },
    { '"' .. ("x"):rep(1100000) .. '"', ("x"):rep(1100000) },
  }
  local INVALID = {
    "01", "1.", "-", "1e", "+1", "[1,]", "[1}", '{"a"}', "{1:2}", '"\n"', '"\\x"', '"\\u12"', '"a', "nul", "1 2",
  }
  for i, case in ipairs(VALID) do rows[i] = case[1] end
  rows[#rows + 1] = ("["):rep(5000) .. ("]"):rep(5000)
  table.move(INVALID, 1, #INVALID, #rows + 1, rows)
  sql("INSERT INTO sched_jobs (handler, data) VALUES ('keep', '" .. table.concat(rows, "'), ('keep', '") .. "')")
  queue:handle("keep", function(data, job) seen[job.id] = { data } end, { on = "home" })
  finish(queue, "0 0 " .. #INVALID)
  for id, case in ipairs(VALID) do same(seen[id], { case[2] }) end
  assert(seen[#VALID + 1][1][1][1])
]==])

it("names a wrong argument", holds [[
  local queue = sched.queue(WHERE)
  raises("stores no code", queue.after, queue, 1, print)
  raises("with a colon", queue.after, 1, "a")
  raises("not a duration", queue.after, queue, "remind", "1h")
  raises("unknown option \"kye\"", queue.submit, queue, "a", nil, { kye = 1 })
  raises("the key must be 1 to 1000 bytes", queue.submit, queue, "a", nil, { key = ("k"):rep(1001) })
  raises("UTF%-8 text without a NUL", queue.submit, queue, "a\0b")
  raises("more than zero", queue.every_rate, queue, 0, "a")
  raises("is not valid", queue.cron, queue, "61 * * * *", "a")
  raises("id or its key, not nil", queue.retry, queue, nil)
  raises("concurrency must be", queue.handle, queue, "a", print, { concurrency = 0 })
  raises("timeout", queue.handle, queue, "a", print, { timeout = "soon" })
  queue:handle("a", print)
  raises("already has a handler", queue.handle, queue, "a", print)
  raises("at least 100ms", sched.queue, WHERE, { lease = 0 })
  finish(queue, "0 0 0")
]])
