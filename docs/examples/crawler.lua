-- Fetches every page of a site, eight at a time, and prints each one's status.
--   sched crawler.lua https://example.com/
local sched = require "sched"

local start = arg[1]
local site = start:match "^https?://[^/]+" or start
local to_fetch, seen, unfinished = sched.channel(), {}, 0

local function add(url)
  if seen[url] then return end
  seen[url], unfinished = true, unfinished + 1
  to_fetch:push(url)
end

local function visit(url)
  local page = sched.http { url = url, timeout = "10s" }
  print(page.status or page.error, url)
  for path in page.body:gmatch 'href="(/[^"#]*)' do
    if not path:find "^//" then add(site .. path) end
  end
end

add(start)
for _ = 1, 8 do
  sched.submit(function()
    for url in to_fetch:each() do
      local ok, why = pcall(visit, url) -- a malformed link raises
      if not ok then sched.log("warning", why) end
      unfinished = unfinished - 1
      if unfinished == 0 then to_fetch:close() end
    end
  end)
end
sched.run()
