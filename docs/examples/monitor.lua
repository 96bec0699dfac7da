-- Checks some sites, and tells a webhook when one goes down and when it comes back.
--   sched monitor.lua WEBHOOK URL...
-- The checks share `failures` with no lock, and still wait for their answers at the same time.
local sched = require "sched"

local webhook, urls = arg[1], { table.unpack(arg, 2) }
local failures = {}

-- A job of its own, so that its retries do not hold up the check.
local function alert(text)
  sched.submit(function()
    sched.http { url = webhook, headers = { ["Content-Type"] = "text/plain" }, body = text, check = true }
  end, { name = "alert", retry = { attempts = 5, delay = "1s" } })
end

for i, url in ipairs(urls) do
  failures[url] = 0
  sched.every_rate(10 * i / #urls, "10s", function()
    local result = sched.http { url = url, timeout = "5s" }
    if result.ok and failures[url] >= 3 then alert(url .. " is back") end
    failures[url] = result.ok and 0 or failures[url] + 1
    if failures[url] == 3 then alert(("%s is down: %s"):format(url, result.error or result.status)) end
  end, { name = url })
end
