describe("a request", function()
  local holds_confined = require "spec.http.support"().holds_confined

  local NAMED <const> = [[
    local function named(name) return (SITE:gsub("127.0.0.1", name .. ".test")) end
    local function hang(url) return sched.submit(function() sched.http { url = url, timeout = math.huge } end) end
    sched.configure { workers = 2 }
  ]]

  it("waits its turn when descriptors are short, and leaves some to the program", holds_confined(64, NAMED .. [[
    local good = 0
    for i = 1, 1000 do
      local url = at("/redirect", { to = i % 2 == 0 and "/echo" or OTHER }, i % 4 == 0 and named(i % 100) or SITE)
      sched.submit(function()
        sched.http { url = url, body = i % 3 == 0 and "text" or nil, check = true }
        assert(io.open "/dev/null"):close()
        good = good + 1
      end)
    end
    assert(sched.run() and good == 1000)
  ]]))

  it("is not held up by servers that hang", holds_confined(128, NAMED .. [[
    for _ = 1, 200 do hang(at("/hang", { count = "hung" })) end
    assert(sched.http(at("/meet", { name = "hung", size = 60 }, OTHER)).ok)
    for _ = 1, 200 do hang(at("/hang", nil, named "second")) end
    for _ = 1, 50 do assert(sched.http(OTHER).ok) end
    assert(sched.exec({ "true" }, { env = { LD_PRELOAD = false } }).ok)
    for _, task in ipairs(sched.tasks()) do task:cancel(true) end
  ]]))

  it("has its whole timeout once its turn comes", holds_confined(64, NAMED .. [[
    local hung = {}
    for i = 1, 100 do
      hung[i] = sched.submit(function() return sched.http { url = at "/hang", timeout = "20ms" } end)
    end
    for _, task in ipairs(hung) do
      local result = task:get()
      has(result.error, "timed out")
      assert(result.seconds > 0.015)
    end
  ]]))

  it("raises if there is no descriptor and nothing to wait for", holds_confined(64, NAMED .. [[
    fails("Empty reply", at "/raw")
    local files = {}
    for file in function() return io.open "/dev/null" end do files[#files + 1] = file end
    for _, url in ipairs { SITE, named "any" } do has(select(2, pcall(sched.http, url)), "ulimit -n") end
    files[1]:close()
    assert(sched.http(SITE).ok and sched.http(OTHER).ok)
    for i = 2, #files do files[i]:close() end
  ]]))

  it("is not held up by many lookups of a name that hangs", holds_confined(128, NAMED .. [[
    for _ = 1, 100 do hang(named "stuck") end
    repeat sched.sleep "1ms" until sched.stats().pending == 0 and os.remove "stuck"
    for i = 1, 20 do assert(sched.http(named(i)).ok) end
    for _, task in ipairs(sched.tasks()) do task:cancel(true) end
  ]]))

  it("reports a name that does not exist", holds_confined(1024, NAMED .. [[
    fails("Could not resolve host: absent.test", named "absent")
  ]]))

  it("is held up by no lookup, at a timeout, a cancel or the end", holds_confined(1024, NAMED .. [[
    local task = sched.submit(function() sched.http(named "stuck") end)
    repeat sched.sleep "1ms" until os.remove "stuck"
    assert(sched.http(named "other").ok)
    assert(task:cancel(true) and task:wait())
    fails("timed out", { url = named "stuck", timeout = "10ms" })
  ]]))
end)
