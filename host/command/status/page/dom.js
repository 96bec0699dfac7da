// Draws a description of the page by changing only what differs, so that focus, selection and
// scrolling survive a refresh. Strings become text nodes and attributes, and never markup.
const SVG = "http://www.w3.org/2000/svg";
const descriptions = new WeakMap();

// Describes an element. `selector` is a tag and its classes, as in "p.quiet". The attributes are
// optional: `key` tells siblings apart, and "on..." is a handler. False and null children are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".").filter(Boolean);
  const hasAttributes = children[0]?.constructor === Object && !children[0].tag;
  const { key = null, ...attributes } = hasAttributes ? children.shift() : {};
  if (classes.length > 0) attributes.class = classes.join(" ");
  return { tag, key, attributes, children: children.flatMap(siblings) };
}

// A child that is left out keeps its place, so that those after it keep their nodes.
function siblings(child) {
  if (Array.isArray(child)) return child.flatMap(siblings);
  return child?.tag ? child : child || child === 0 ? String(child) : "";
}

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

const isInUse = node => node.contains(document.activeElement) || isSelected(node);

function setAttributes(node, attributes, before) {
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (name.startsWith("on")) node[name] = value;
    else if (name === "value") setValue(node, value);
    else if (value === undefined || value === null) node.removeAttribute(name);
    else if (value !== before[name]) node.setAttribute(name, value);
  }
}

function setValue(input, value) {
  if (input.value !== value) input.value = value;
}

function update(node, description) {
  if (!description.tag) {
    if (node.data !== description && !isSelected(node)) node.data = description;
    return;
  }
  const before = descriptions.get(node)?.attributes ?? {};
  descriptions.set(node, description);
  draw(node, description.children);
  setAttributes(node, description.attributes, before);
}

function create(parent, description) {
  if (!description.tag) return document.createTextNode(description);
  const isSvg = description.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, description.tag) : document.createElement(description.tag);
}

// Without a key, a child is known by its place among those that have none.
function identities(children) {
  let place = 0;
  return children.map(({ tag = "text", key = null }) => key === null ? `${place++} ${tag}` : `${tag} ${key}`);
}

// Makes the parent's children match the descriptions. What is selected stays as it is until it is
// released. Moving a node would take its focus away, so the others move round one that is in use.
export function draw(parent, children) {
  const nodes = [...parent.childNodes];
  const spare = new Map(identities(nodes.map(node => descriptions.get(node) ?? {})).map((id, i) => [id, nodes[i]]));
  const wanted = identities(children).map((id, i) => {
    const node = spare.get(id) ?? create(parent, children[i]);
    spare.delete(id);
    return node;
  });
  const kept = new Set(wanted);
  for (const node of nodes) {
    if (!kept.has(node) && !(descriptions.get(node)?.key && isSelected(node))) node.remove();
  }
  let next = parent.firstChild;
  wanted.forEach((node, i) => {
    while (next && !kept.has(next)) next = next.nextSibling;
    if (node === next || (node.parentNode && isInUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
    update(node, children[i]);
  });
}
