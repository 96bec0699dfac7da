local command = require "spec.support.command"
local drill = require "spec.command.drill"
local unless_under = require "spec.executor.support".unless_under

describe("waiting for an answer", function()
  local web = require "spec.http.support" { tls = true }
  local holds = web.holds

  -- No answer comes until every job has asked.
  for place, line in pairs {
    pinned = "",
    home = "sched.configure { on = 'home' }",
  } do
    it("overlaps among jobs that share a table: " .. place, holds(line .. ([[
      local place, bodies, last = %q, {}, nil
      local url = at("/meet", { count = place, name = place, size = 100 })
      for _ = 1, 100 do
        last = sched.submit(function()
          local result = sched.http { url = url, headers = { Accept = "*/*" } }
          bodies[#bodies + 1] = result.body
        end)
      end
      assert(sched.run() and table.concat(bodies) == ("met"):rep(100) and placed(last) == place)
    ]]):format(place)))
  end

  it("lets a job go to any worker, and lends the worker where the job cannot yield", holds [[
    sched.configure { workers = 1 }
    local request = { url = at("/meet", { count = "lent", name = "lent", size = 2 }) }
    local first = sched.submit(function() return coroutine.wrap(sched.http)(request).body end)
    local second = sched.submit(function() return sched.http(request).body end)
    assert(sched.run() and first:get() == "met" and second:get() == "met" and placed(second) == "any")
  ]])

  it("fails and retries a job, with check and hooks", holds [[
    local url, errors = at("/fail", { count = "retried", times = 2 }), {}
    sched.configure { on_failure = function(_, why) errors[#errors + 1] = sched.http { url = SITE,
      body = tostring(why) }.body end }
    local task = sched.submit(function() return sched.http { url = url, check = true }.status end,
      { retry = { attempts = 3, delay = 0 } })
    assert(task:get() == 200)
    task = sched.submit(function() sched.http { url = at("/status", { code = 500 }), check = true } end)
    raises("the status is 500", task.get, task)
    eventually(function() return table.concat(errors):find "the status is 500" end)
  ]])

  for _, place in ipairs { "home", "worker" } do
    for how, stop in pairs { cancel = "task:cancel(true)", shutdown = "sched.shutdown_now()" } do
      it(("ends at a %s, on %s"):format(how, place), holds(([[
        local name = %q
        local task = sched.submit(function()
          local _ <close> = setmetatable({}, { __close = function() sched.http(at("/", { count = name .. "2" })) end })
          pcall(sched.http, { url = at("/hang", { count = name, closed = name .. "1" }), timeout = math.huge })
          touch "went on"
        end, { on = %q })
        await(name)
        %s
        assert(task:wait() and not read "went on")
        await(name .. "1")
        await(name .. "2")
      ]]):format(how .. place, place, stop)))
    end

    it("ends at the task's timeout, on " .. place, holds(([[
      local task = sched.submit(function() sched.http { url = at "/hang", timeout = math.huge } end,
        { on = %q, timeout = "10ms", retry = { attempts = 2, delay = 0 } })
      local ok, why = pcall(task.get, task)
      assert(not ok and why.kind == "timeout")
    ]]):format(place)))

    it("ends when the Lua state closes, on " .. place, function()
      local result = web.passes(([[
        local name = "closing" .. %q
        local request = { url = at("/hang", { count = name }), timeout = math.huge }
        sched.submit(function() sched.http(request) end, { on = %q })
        await(name)
      ]]):format(place, place), { lua = true })
      assert.matches('^sched: warning: task "[^"]*" was interrupted\n$', result.stderr)
    end)
  end

  it("ends in the script at a signal", holds [[
    sched.submit(function() await "signal"; print "ok"; signal() end, { on = "worker" })
    sched.http { url = at("/hang", { count = "signal" }), timeout = math.huge }
    error "went on"
  ]])

  it("does not crash a process that exits amid TLS handshakes", holds [[
    local store = sched.shared "answers"
    for _ = 1, 8 do
      sched.submit(function()
        while sched.http { url = SECURE .. "/raw", ca_file = CA_FILE } do store:incr "all" end
      end, { on = "worker" })
    end
    eventually(function() return (store:get "all" or 0) > 8 end)
    print "ok"
    os.exit(0)
  ]])

  it("goes on through a reload", function()
    local url = ("%q"):format(web.site .. "/meet?count=reload&name=reload&size=2")
    local result = drill.run {
      ([[sched.submit(function() reload() print(sched.http(%s).body) end)]]):format(url),
      ([[soon(function() print(sched.http(%s).body) end)]]):format(url),
    }
    assert.same({ 0, "met\nmet\n" }, { result.status, result.stdout }, result.stderr)
  end)

  it("is served by a state that only polls", holds([[
    local task = sched.submit(function() return sched.http(SITE).status end, { on = "home" })
    local wakeup = { getfd = sched.fd }
    while task:state() ~= "done" do
      assert(#require "socket".select({ wakeup }, nil, 60) == 1)
      sched.poll()
    end
    assert(task:get() == 200)
  ]], { lua = true }))

  it("lets no virtual time pass", holds [[
    local pool, seen = sched.new { clock = "virtual" }, {}
    pool.every_rate(1, 1, function()
      assert(pool.http(SITE).ok)
      seen[#seen + 1] = pool.now()
    end, { timeout = "1ms", times = 3 })
    has(pool.http { url = at "/hang", timeout = "10ms" }.error, "timed out")
    assert(pool.now() == 0 and #seen == 0)
    pool.advance(5)
    assert(#seen == 3 and seen[1] == 1 and seen[3] == 3)
  ]])

  -- The sanitizers cannot follow the threads of a forked child.
  unless_under("asan", unless_under("tsan", it))("shares no connection with a forked child", holds([[
    local own = sched.http(at "/connection").body
    local function child() assert(sched.http { url = at "/connection", check = true }.body ~= own) end
    assert(require "fork"(child)() == 0)
    assert(sched.http(at "/connection").body == own)
  ]], { lua = true }))

  it("sends nothing under sched check", function()
    local result = command.run(("sched.http %q"):format(web.site .. "/?count=check"), { options = "check" })
    assert.equal(0, result.status, result.stderr)
    web.passes [[assert(sched.http(at("/count", { name = "check" })).body == "0")]]
  end)

  it("names the package when the module is missing", holds [[
    assert(sched.exec({ "cp", arg[-1], "alone" }).ok)
    local result = sched.exec { "./alone", "-e", ("package.cpath = ''; sched.http %q"):format(SITE) }
    assert(not result.ok)
    has(result.stderr, "install libcurl 7.87 or later (libcurl4-openssl-dev)")
  ]])
end)
