local probe = require "probe"

local function decide(jobs, live)
  local words = {}
  for i, verdict in ipairs(probe.decide(jobs, live)) do
    words[i] = verdict.placement .. (verdict.placement == "pinned" and verdict.group or "")
  end
  return table.concat(words, " ")
end

describe("the decision alone", function()
  it("groups jobs through what changes, and through nothing else", function()
    local a, b, c, steady = 0, 0, 0, { 1 }
    assert.equal("pinned1 pinned1 pinned1 pinned4 any", decide {
      function() a = steady[1] end,
      function() b = steady[1] end,
      function() return a + b end,
      function() c = c + steady[1] end,
      function() return steady[1] end,
    })
  end)

  it("lets no group leave a live script", function()
    local a, b = 0, 0
    assert.equal("home home any",
      decide({ function() a = 1 end, function() return a end, function() return b end }, true))
  end)

  it("frees only what the code proves to be read", function()
    local proved, unproved = { { 1 } }, { 1 }
    assert.equal("any home", decide {
      function() for _, row in ipairs(proved) do print(row[1]) end end,
      function() debug.sethook(nil, unproved) end,
    })
  end)

  it("gives the variable as its reason", function()
    local state = { log = {} }
    local function record(line) table.insert(state.log, line) end
    assert.equal("it captures 'state.log' (through 'record'), which changes",
      probe.decide { function() record "x" end }[1].reason)
  end)
end)
