local holds = require "spec.support.script".holds_in_both

-- The job returns something true, and must do so on a worker however the script waits.
local function on_workers(setup, job, files)
  return holds(([[
    %s
    for _, wait in ipairs { sched.run, function() end } do
      local tasks = {}
      for i = 1, 2 do
        tasks[i] = sched.submit(function() return (function() %s end)(), sched.worker() end)
      end
      wait()
      for _, task in ipairs(tasks) do
        local right, worker = task:get()
        assert(right, "wrong result")
        assert(worker and placed(task) == "any", placed(task))
      end
    end
  ]]):format(setup, job), { files = files })
end

describe("libraries on workers", function()
  it("runs Penlight classes", on_workers([[
    local class = require "pl.class"
    local Animal = class()
    function Animal:_init(name) self.name = name end
    function Animal:speak() return self.name .. " speaks" end
    local Dog = class(Animal)
    function Dog:_init(name) self:super(name); self.tricks = {} end
    local rex = Dog "rex"
  ]], [[return Dog("fido"):speak() == "fido speaks" and rex:is_a(Animal)]]))

  it("runs Penlight's containers and helpers", on_workers([[
    local List, Set, Map = require "pl.List", require "pl.Set", require "pl.Map"
    local tablex, stringx = require "pl.tablex", require "pl.stringx"
    local primes, config = List { 2, 3, 5 }, { tags = { "a" } }
  ]], [[
    local copy = tablex.deepcopy(config)
    copy.tags[2] = "b"
    return primes:map(function(n) return n * 2 end):join "," == "4,6,10" and Set { 3 }[3]
      and Map { a = 1 }:get "a" == 1 and stringx.split("a b")[2] == "b"
  ]]))

  it("groups the jobs that fill a cache in one", holds [[
    local pretty, config, tasks = require "pl.pretty", { tags = { "a" } }, {}
    for i = 1, 2 do tasks[i] = sched.submit(function() return pretty.write(config, "") end) end
    assert(sched.run() and tasks[2]:get() == '{tags={"a"}}' and placed(tasks[2]) == "pinned")
  ]])

  it("runs Penlight loaded as globals", on_workers([[require "pl"]],
    [[return List { 1, 2 }:len() == 2 and stringx.strip " a " == "a"]]))

  it("runs LuaSocket", on_workers([[
    local socket, url, ltn12 = require "socket", require "socket.url", require "ltn12"
    local mime, http = require "mime", require "socket.http"
  ]], [[
    local server = assert(socket.bind("127.0.0.1", 0))
    local client = assert(socket.connect("127.0.0.1", (select(2, server:getsockname()))))
    client:send "hello\n"
    local parts = {}
    ltn12.pump.all(ltn12.source.string(server:accept():receive()), (ltn12.sink.table(parts)))
    return parts[1] == "hello" and url.parse("http://a/b").path == "/b" and mime.b64 "a" == "YQ=="
      and http.request
  ]]))

  it("returns what socket.http does, with LuaSec installed", on_workers([[
    local http, urls = require "socket.http", {}
    require "ssl.https"
  ]], [[if urls[1] then return http.request(urls[1]) end return true]]))

  it("runs lua-cjson", on_workers([[
    local cjson, safe = require "cjson", require "cjson.safe"
    local decode, payload = cjson.decode, { list = { 1, cjson.null } }
  ]], [[return decode(cjson.encode(payload)).list[2] == cjson.null and not safe.decode "{"]]))

  it("runs LuaFileSystem", on_workers([[local lfs, folder = require "lfs", "."]], [[
    for name in lfs.dir(folder) do
      if name == "jobs.lua" then return lfs.attributes(name, "mode") == "file" end
    end
  ]]))

  it("loads a library that only the job requires",
    on_workers("", [[return require("cjson").encode { 1 } == "[1]"]]))

  it("loads an optional library that the job tries to require",
    on_workers("", [[local ok, json = pcall(require, "cjson"); return ok and json.encode]]))
end)

describe("a library that the script has changed", function()
  it("carries a setting", on_workers([[local http = require "socket.http"; http.TIMEOUT = 2]],
    "return http.TIMEOUT == 2"))

  it("carries a new string method",
    on_workers("function string:shout() return self:upper() end", [[return ("a"):shout() == "A"]]))

  it("carries methods that another library has added",
    on_workers([[require("pl.stringx").import()]], [[return ("a b"):split()[2] == "b"]]))

  it("carries a stub that calls the original", on_workers(
    "local floor = math.floor; function math.floor(x) return floor(x) + 1 end",
    "return math.floor(1.5) == 2"))

  it("carries a removed field", on_workers("os.remove = nil", "return os.remove == nil"))

  it("carries a replaced global function",
    on_workers("function tostring() return 'stub' end", "return tostring(1) == 'stub'"))

  it("counts the calls of a spy", holds [[
    local calls = 0
    function os.time() calls = calls + 1; return 0 end
    for _ = 1, 5 do sched.submit(function() return os.time() end) end
    assert(sched.run() and calls == 5)
  ]])

  it("forgets a stub once it is taken away", holds [[
    sched.configure { workers = 1 }
    local time = os.time
    local function now() return os.time() end
    os.time = function() return 0 end
    assert(sched.submit(now):get() == 0)
    os.time = time
    assert(sched.submit(now):get() > 0)
  ]])

  it("keeps a job's own change to a library", holds [[
    sched.submit(function() string.added = 1 end)
    assert(sched.run() and string.added == 1)
  ]])

  it("follows io.output", holds [[
    local file = io.tmpfile()
    io.output(file)
    sched.submit(function() io.write "redirected" end)
    assert(sched.run() and file:seek "set" and file:read "a" == "redirected")
  ]])
end)

describe("the script's own modules", function()
  local FILES <const> = {
    ["app/config.lua"] = "return { retries = 3 }",
    ["counter.lua"] = [[
      local n, M = 0, {}
      function M.add() n = n + 1 end
      function M.get() return n end
      return M
    ]],
  }

  it("cross with the script's changes", on_workers(
    [[local config = require "app.config"; config.retries = 5]],
    [[return config.retries == 5 and require "app.config" == config]], FILES))

  it("keep one state", holds([[
    local counter = require "counter"
    for _ = 1, 10 do sched.submit(function() counter.add() end) end
    assert(sched.run() and counter.get() == 10)
  ]], { files = FILES }))

  it("keep one state when only jobs require them", holds([[
    local task
    for _ = 1, 10 do task = sched.submit(function() require("counter").add() end) end
    assert(sched.run() and require("counter").get() == 10 and placed(task) == "home")
  ]], { files = FILES }))

  it("fail the job that requires a missing one", holds [[
    local task = sched.submit(function() require "no.such.module" end)
    raises("module 'no.such.module' not found", task.get, task)
  ]])
end)
