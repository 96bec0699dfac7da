-- Corners of Lua that the analysis and the copier must follow. Each job runs after the script has set
-- it up, and `run` returns its results.
local holds = require "spec.support.script".holds_in_both

local RUN <const> = [[
  local anchor = {} -- a capture, so that no job leaves at the call
  local function run(f)
    local task = sched.submit(function() return f(anchor) end)
    sched.run()
    return task:get()
  end
  local function before(f) local task = sched.submit(function() f(anchor) end) return task end
]]

local CORNERS <const> = {
  ["a __close handler gets the error"] = [[
    local fails, problem = 0, { n = 0 }
    local guard = { __close = function(_, e) if type(e) == "string" then fails = 1 else e.n = 1 end end }
    for _, e in ipairs { "text", problem } do
      run(function() pcall(function() local _ <close> = setmetatable({}, guard); error(e) end) end)
    end
    assert(fails == 1 and problem.n == 1)]],
  ["table.move's last argument may be nil, or missing"] = [[
    local a, b = { 1, 2, 3 }, { 1, 2, 3 }
    local function shift(t, to) table.move(t, 2, #t, 1, to) end
    run(function() shift(a); table.move(b, 1, #b, math.max(2, 1)) end)
    assert(a[1] == 2 and b[4] == 3)]],
  ["a call's results are not load's environment"] = [[
    HITS = 0
    local loader = before(function() load("HITS = 1", ("=%s"):format "x")() end)
    assert(run(function() loader:wait(); return HITS end) == 1)]],
  ["require writes to package.loaded"] = [[
    package.preload.plugin = function() return {} end
    local loader = before(function() require "plugin" end)
    assert(run(function() loader:wait(); return package.loaded.plugin ~= nil end))]],
  ["one class may be made another's __index"] = [[
    local A, B = {}, {}
    A.__index, B.__index = A, B
    local function link(...) local _, _, _, a, b = ...; a.__index = b end
    run(function() link(1, 2, 3, A, B) end)
    assert(A.__index == B)]],
  ["a packed list keeps its holes"] = [[
    local packed = table.pack(1, nil, 3)
    assert(run(function() return select(3, table.unpack(packed)) end) == 3)]],
  ["the iterator of ipairs is one function"] = [[assert(run(function() return ipairs {} end) == ipairs {})]],
  ["files have one metatable"] = [[
    local files = getmetatable(io.stdout)
    assert(run(function() local f <close> = io.tmpfile(); return getmetatable(f) == files end))]],
  ["a stored and a returned function share their variable"] = [[
    local results = {}
    before(function() results[2] = 2 end)
    local get = run(function()
      local n = 0
      results[1] = function() n = n + 1 end
      return function() return n end
    end)
    results[1]()
    assert(get() == 1)]],
  ["strings can be called and indexed"] = [[
    local strings, sub = getmetatable "", string.sub
    function strings.__call(s, i) return sub(s, i, i) end
    function strings.__index(s, i) return math.type(i) and sub(s, i, i) or string[i] end
    assert(run(function() return ("hello")(1) .. ("hello")[2] end) == "he")]],
  ["a new string method is found on any string"] = [[
    function string.shout(s) return s .. "!" end
    local words, method, store = sched.const { "a" }, "shout", sched.shared "words"
    store:set("word", "b")
    assert(run(function() return words[1][method](words[1]) end) == "a!")
    assert(run(function() return store:get "word":shout() end) == "b!")]],
  ["numbers can have a metatable"] = [[
    debug.setmetatable(0, { __index = math })
    local x = 2.5
    assert(run(function() return x:floor() end) == 2)]],
  ["a job that left at the call sees a stub from a job at home"] = [[
    local task = sched.after(3600, function() return os.getenv "SCHED_SPEC_MODE" end)
    sched.submit(function()
      os.getenv = function() return "stub" end
      sched.sleep(0)
      task:trigger()
    end)
    assert(task:get() == "stub")]],
  ["and so do the later runs of one that is running"] = [[
    local task = sched.every_delay(0.001, function(self)
      local flags = sched.shared "flags"
      flags:set("started", true)
      repeat until flags:get "go"
      if os.getenv "SCHED_SPEC_MODE" then self:cancel() end
    end)
    local flags = sched.shared "flags"
    repeat until flags:get "started"
    os.getenv = function() return "stub" end
    sched.poll()
    flags:set("go", true)
    assert(task:wait())]],
}

describe("a job's meaning is kept where", function()
  for name, source in pairs(CORNERS) do it(name, holds(RUN .. source)) end
end)
