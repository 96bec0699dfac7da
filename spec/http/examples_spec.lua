local command = require "spec.support.command"

describe("the example", function()
  local web = require "spec.http.support"()

  it("monitor alerts once when a site goes down, and once when it is back", web.holds([[
    sched.configure { clock = "virtual" }
    local flaky = at("/fail", { count = "checks", times = 4 })
    arg = { at("/store", { name = "alert", count = "alerts" }), flaky, SITE }
    local function stored(name) return sched.http(at("/count", { name = name })).body end
    dofile "monitor.lua"
    sched.advance(20)
    assert(stored "alerts" == "0")
    sched.advance(20)
    assert(stored "alerts" == "1" and stored "alert" == flaky .. " is down: 503")
    sched.advance(60)
    assert(stored "alerts" == "2" and stored "alert" == flaky .. " is back")
    sched.shutdown()
  ]], { files = { ["monitor.lua"] = command.read "docs/examples/monitor.lua" } }))

  it("crawler fetches each page once", function()
    local result = command.raw { "docs/examples/crawler.lua", web.site .. "/page?n=1" }
    assert.same({ 0, "" }, { result.status, result.stderr })
    local expected, lines = {}, {}
    for n = 1, 21 do expected[n] = ("%d\t%s/page?n=%d"):format(n <= 20 and 200 or 404, web.site, n) end
    for line in result.stdout:gmatch "[^\n]+" do lines[#lines + 1] = line end
    table.sort(expected)
    table.sort(lines)
    assert.same(expected, lines)
  end)
end)
