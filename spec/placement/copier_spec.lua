local probe = require "probe"

describe("the copier alone", function()
  it("makes new tables of the same shape", function()
    local leaf = { 1, 2.5, "three" }
    local original = setmetatable({ leaf, leaf, [leaf] = true }, { __index = leaf })
    local copy = probe.copy(original)
    assert.same(leaf, copy[1])
    assert.is_true(copy[1] ~= leaf and copy[1] == copy[2] and copy[copy[1]])
    assert.equal(copy[1], getmetatable(copy).__index)
  end)

  it("runs no metamethod", function()
    local function fail() error "called" end
    local touchy = setmetatable({ 1 }, { __pairs = fail, __len = fail, __newindex = fail })
    assert.equal(1, rawlen((probe.copy(touchy))))
  end)

  it("keeps the length of a list with holes", function()
    assert.equal(3, #probe.copy { 1, nil, 3 })
  end)

  it("joins shared upvalues again, apart from the originals", function()
    local n = 0
    local copy = probe.copy { add = function() n = n + 1 end, get = function() return n end }
    copy.add()
    assert.same({ 1, 0 }, { copy.get(), n })
  end)

  it("leaves C libraries as they are, and copies those in Lua", function()
    local List, lfs = require "pl.List", require "lfs"
    local copy = probe.copy { string, lfs, lfs.mkdir, getmetatable(io.stdout), List { 1, 2 } }
    assert.is_true(copy[1] == string and copy[2] == lfs and copy[3] == lfs.mkdir)
    assert.is_true(copy[4] == getmetatable(io.stdout))
    assert.is_true(getmetatable(copy[5]) ~= List and copy[5]:join "+" == "1+2")
  end)

  it("gives the path to what cannot move", function()
    assert.same({ nil, "'value.pool[2][\"a b\"]'", "is a coroutine" },
      { probe.copy { pool = { 1, { ["a b"] = coroutine.create(print) } } } })
  end)
end)
