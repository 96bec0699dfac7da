local owners = dofile "lua/sched/crontab_owners.lua"

describe("a crontab's owner", function()
  it("is the same however the path is written", function()
    for _, file in ipairs { "crontab", "./crontab", "../a//crontab", "/srv/a/crontab" } do
      assert.equal("web:/srv/a/crontab", owners.of_file(file, "/srv/a", "web"))
    end
    assert.equal("web:/%22%5c%ff%25", owners.of_file('"\\\xff%', "/", "web"))
  end)

  it("is new for each pipe", function()
    assert.not_equal(owners.of_file("-", "/", "web"), owners.of_file("-", "/", "web"))
  end)
end)

describe("loading a crontab", function()
  local OLD <const> = { "old:/crontab" }
  local STORED <const> = { a = OLD, b = OLD, c = OLD }

  it("replaces a file of that path on another machine, if most entries are alike", function()
    local new = { "new:/crontab" }
    assert.same({ a = new, b = new, c = {}, d = new },
      owners.after_loading(STORED, { [new[1]] = { a = true, b = true, d = true } }))
  end)

  it("leaves it alone if they are not", function()
    assert.same({ a = { "new:/crontab", OLD[1] }, d = { "new:/crontab" } },
      owners.after_loading(STORED, { ["new:/crontab"] = { a = true, d = true } }))
    assert.same({}, owners.after_loading(STORED, { ["new:/crontab"] = {} }))
  end)

  it("leaves it alone if one file is only a small part of the other", function()
    local new = "new:/crontab"
    assert.same({ a = { new, OLD[1] } }, owners.after_loading(STORED, { [new] = { a = true } }))
    local changed = owners.after_loading(STORED, { [new] = { a = true, b = true, x = true, y = true, z = true } })
    assert.is_nil(changed.c)
  end)

  it("replaces a like file on its own machine only if that has gone", function()
    local stored, loaded = { a = { "m:/%25" } }, { ["m:/new"] = { a = true } }
    assert.same({ a = { "m:/new" } }, owners.after_loading(stored, loaded, function(path) return path == "/%" end))
    assert.same({ a = { "m:/new", "m:/%25" } }, owners.after_loading(stored, loaded, function() return false end))
  end)

  it("replaces its own earlier version, however much has changed", function()
    assert.same({ a = {}, b = {}, c = {}, d = OLD }, owners.after_loading(STORED, { [OLD[1]] = { d = true } }))
  end)
end)
