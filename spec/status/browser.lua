-- Chromium with one tab, driven through the DevTools protocol on a pair of pipes.
local cjson = require "cjson"
local command = require "spec.support.command"
local hosts = require "spec.status.host"

local Browser = {}
Browser.__index = Browser

-- The page's timers run twenty times as fast. `refreshes` counts the overviews that it has asked for.
local PRELUDE <const> = [[
  const { setTimeout: later, fetch: get } = window;
  window.refreshes = 0;
  window.setTimeout = (action, delay) => later(action, delay / 20);
  window.fetch = (url, options) => (refreshes += url.includes("overview"), get(url, options));
  window.all = selector => [...document.querySelectorAll(selector)];
  window.texts = selector => all(selector).map(node => node.innerText);
  window.text = selector => texts(selector).join("\n");
  window.named = (selector, name) => all(selector).find(node => node.innerText.includes(name));
]]

--- Keeps in `complaints` what the page throws, and what its policy refuses.
function Browser:receive()
  local bytes = {}
  for byte in function() return assert(self.replies:read(1), "the browser has gone") end do
    if byte == "\0" then break end
    bytes[#bytes + 1] = byte
  end
  local text = table.concat(bytes)
  local message = cjson.decode(text)
  local is_refusal = message.method == "Log.entryAdded" and message.params.entry.source ~= "network"
  if is_refusal or message.method == "Runtime.exceptionThrown" then table.insert(self.complaints, text) end
  return message
end

function Browser:call(method, params)
  self.calls = self.calls + 1
  local request = { id = self.calls, method = method, params = params, sessionId = self.session }
  assert(self.requests:write(cjson.encode(request), "\0")):flush()
  local reply
  repeat reply = self:receive() until reply.id == self.calls
  return reply.result or error(("%s: %s"):format(method, reply.error.message), 2)
end

--- The value of a JavaScript expression; or nil, and what it threw.
function Browser:try(expression)
  local reply = self:call("Runtime.evaluate", { expression = expression, returnByValue = true, awaitPromise = true })
  if reply.exceptionDetails then return nil, reply.result.description end
  return reply.result.value ~= cjson.null and reply.result.value or nil
end

function Browser:eval(expression)
  local value, problem = self:try(expression)
  return problem and error(problem, 2) or value
end

function Browser:await(expression)
  if pcall(hosts.eventually, function() return self:try(("Boolean(%s)"):format(expression)) end) then return end
  error(("never true: %s\n%s\n%s"):format(expression, self:try "document.body.innerText", self.complaints[1]), 2)
end

function Browser:text(selector) return self:eval(("text(%s)"):format(cjson.encode(selector))) end

--- Waits until what the selector finds has those words.
function Browser:see(selector, words)
  self:await(("text(%s).includes(%s)"):format(cjson.encode(selector), cjson.encode(words)))
end

function Browser:click(selector, words)
  self:see(selector, words)
  self:eval(("named(%s, %s).click()"):format(cjson.encode(selector), cjson.encode(words)))
end

--- Waits until the page has drawn an answer that it asked for after this call.
function Browser:refreshed() self:await(("refreshes >= %d"):format(self:eval "refreshes" + 2)) end

function Browser:press(key)
  local code = ({ Tab = 9, Enter = 13 })[key]
  for _, type in ipairs { "keyDown", "keyUp" } do
    self:call("Input.dispatchKeyEvent",
      { type = type, key = key, windowsVirtualKeyCode = code, text = string.char(code) })
  end
end

function Browser:resize(width, height)
  self:call("Emulation.setDeviceMetricsOverride",
    { width = width, height = height, deviceScaleFactor = 1, mobile = false })
end

function Browser:prefer(scheme)
  self:call("Emulation.setEmulatedMedia", { features = { { name = "prefers-color-scheme", value = scheme } } })
end

--- Loads the page afresh, even if only the fragment differs.
function Browser:open(url)
  self:call("Page.navigate", { url = "about:blank" })
  self:call("Page.navigate", { url = url })
  self:await "document.querySelector('main')"
end

function Browser:close()
  self.requests:write(cjson.encode { id = 0, method = "Browser.close" }, "\0"):flush()
  self.replies:read "a"
  self.requests:close()
  self.replies:close()
  self.output:read "a"
  self.output:close()
  local _ <close> = self.folder
end

--- Its reader is in New York.
return function()
  local browser = setmetatable({ folder = command.temporary_folder(), calls = 0, complaints = {} }, Browser)
  local path = browser.folder.path
  assert(os.execute(("cd %s && mkfifo requests replies"):format(command.quote(path))))
  browser.output = hosts.spawn(table.concat({
    "cd", command.quote(path), "&& exec chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync",
    "--disable-background-networking --disable-component-update --no-proxy-server --lang=en-US",
    "--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' $(test $(id -u) = 0 && echo --no-sandbox)",
    "--user-data-dir=profile --remote-debugging-pipe about:blank 3<requests 4>replies 2>log",
  }, " "))
  browser.requests = assert(io.open(path .. "/requests", "w"))
  browser.replies = assert(io.open(path .. "/replies"))
  local target = browser:call("Target.createTarget", { url = "about:blank" }).targetId
  browser.session = browser:call("Target.attachToTarget", { targetId = target, flatten = true }).sessionId
  for _, domain in ipairs { "Page", "Runtime", "Log" } do browser:call(domain .. ".enable") end
  browser:call("Page.addScriptToEvaluateOnNewDocument", { source = "{" .. PRELUDE .. "}" })
  browser:call("Emulation.setTimezoneOverride", { timezoneId = "America/New_York" })
  browser:call("Emulation.setFocusEmulationEnabled", { enabled = true })
  browser:resize(1400, 900)
  return browser
end
