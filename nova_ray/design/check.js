// What check.py asks of a page. It runs before the page's own scripts, so that it sees each listener being added.
(() => {
  const NATIVE = "a[href], button, input:not([type=hidden]), select, textarea, summary";
  const ROLES = "button link switch checkbox radio tab menuitem menuitemcheckbox menuitemradio option slider combobox";
  const CONTROL = [NATIVE, ...ROLES.split(" ").map((role) => `[role=${role}]`)].join();
  const DIALOG = "dialog[open], [role=dialog], [role=alertdialog]";
  const LIVE = "output, [role=status], [role=alert], [role=log], [aria-live=polite], [aria-live=assertive]";
  // Tab stops once in each of these, and the arrow keys do the rest.
  const GROUP = "[role=tablist], [role=radiogroup], [role=menu], [role=menubar], [role=listbox], [role=toolbar]";
  const AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"];
  const TARGET = 44;
  const PATIENCE = 3000;
  const SAMPLES = {
    email: "ada@example.com",
    url: "https://example.com",
    tel: "5550100123",
    number: "1",
    date: "2030-01-15",
    time: "10:30",
    "datetime-local": "2030-01-15T10:30",
    month: "2030-01",
    week: "2030-W03",
    password: "Sample-text-12",
  };

  const listening = new WeakSet();
  const listen = EventTarget.prototype.addEventListener;
  EventTarget.prototype.addEventListener = function (type, ...rest) {
    if (type === "click" && this instanceof Element) listening.add(this);
    return listen.call(this, type, ...rest);
  };

  const shown = (element) => element.checkVisibility({ visibilityProperty: true }) && !element.closest("[inert]");
  const all = (selector, root = document) => [...root.querySelectorAll(selector)].filter(shown);
  const controls = (root) => all(CONTROL, root).filter((each) => !each.matches(":disabled, [aria-disabled=true]"));
  const words = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const box = (element) => element.getBoundingClientRect();
  const dialog = () => all(DIALOG).at(-1);
  const scope = () => dialog() ?? document.body;
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const problem = (rule, element, fault) => ({ rule, message: `${name(element)} ${fault}` });

  function name(element) {
    const mark = element.id ? `#${element.id}` : element.classList.length ? `.${element.classList[0]}` : "";
    const text = words(element.ariaLabel || element.labels?.[0]?.textContent || element.textContent).slice(0, 40);
    return element.localName + mark + (text && ` "${text}"`);
  }

  async function until(holds, patience = PATIENCE) {
    const end = performance.now() + patience;
    while (!holds() && performance.now() < end) await frame();
    return Boolean(holds());
  }

  function finishAnimations() {
    for (const each of document.getAnimations()) {
      if (each.playbackRate && Number.isFinite(each.effect.getComputedTiming().endTime)) each.finish();
    }
  }

  async function arrive() {
    const filled = () => document.body?.innerText.trim() || all("img, svg, canvas, video").length;
    const busy = () => all("[aria-busy=true]")[0];
    await frame();
    await until(() => filled() && !busy());
    await document.fonts.ready;
    if (document.querySelector("[data-not-found]")) return "a not-found page";
    return busy() ? "a page that never finishes loading" : filled() ? null : "a blank page";
  }

  function links() {
    const inside = [...document.querySelectorAll("a[href]")].filter((link) => link.origin === location.origin);
    const here = (link) => link.pathname === location.pathname && link.search === location.search;
    const target = (link) =>
      [...document.querySelectorAll("[id]")].some(({ id }) => link.hash === new URL(`#${id}`, link.href).hash);
    return inside.flatMap((link) => {
      const routed = /^#[/!]/.test(link.hash);
      if (!routed && here(link) && (["", "#top"].includes(link.hash) || target(link))) return [];
      // Any other fragment of this page is a route, or it is dead.
      const path = link.pathname + link.search + (routed || here(link) ? link.hash : "");
      return [{ path, name: name(link), fragment: !routed && here(link) }];
    });
  }

  async function violations() {
    const { violations } = await axe.run(dialog() ?? document, {
      runOnly: AA,
      resultTypes: ["violations"],
      preload: false,
      elementRef: true,
    });
    return violations.flatMap(({ id, help, nodes }) =>
      nodes.map((node) => problem(`axe/${id}`, node.element ?? document.body, `fails: ${help}`)),
    );
  }

  function overflow() {
    const { scrollWidth, clientWidth } = document.documentElement;
    if (scrollWidth <= clientWidth) return [];
    const clips = (each) => each !== document.body && getComputedStyle(each).overflowX !== "visible";
    const held = (each) => each !== document.body && (clips(each.parentElement) || held(each.parentElement));
    const past = (each) => box(each).right + scrollX > clientWidth + 0.5;
    const spills = (each) => !clips(each) && each.scrollWidth > each.clientWidth;
    const free = all("body *").filter((each) => !held(each));
    return [
      problem("overflow", free.find(past) ?? free.findLast(spills) ?? document.body, "makes the page scroll sideways"),
    ];
  }

  function impostors() {
    const points = (each) => getComputedStyle(each).cursor === "pointer";
    // A listener above real controls is delegation, as on a framework's root or a dialog's backdrop.
    const handles = (each) =>
      (each.onclick || (listening.has(each) && each.parentElement !== document.body)) &&
      !each.matches(DIALOG) &&
      !each.querySelector(CONTROL);
    const looks = (each) =>
      (points(each) && !points(each.parentElement) && !each.querySelector(NATIVE)) ||
      each.matches("[role=button], [role=link]");
    return all("*", scope())
      .filter(
        (each) => !each.closest(`${NATIVE}, label`) && (!each.closest(CONTROL) || /^(button|link)$/.test(each.role)),
      )
      .filter((each) => looks(each) || handles(each))
      .map((each) => problem("semantics", each, "seems clickable, but is not a button, a link or an input"));
  }

  function inSentence(link) {
    const inline = (element) => getComputedStyle(element).display === "inline";
    const prose = (node) =>
      node instanceof Text
        ? /\p{L}/u.test(node.data)
        : node instanceof Element && inline(node) && !node.matches(CONTROL) && [...node.childNodes].some(prose);
    let line = link;
    while (inline(line)) line = line.parentElement;
    return link.matches("a") && line !== link && [...line.childNodes].some(prose);
  }

  function area(element) {
    // A pseudo-element may stretch a control over the card that holds it.
    const covers = ["::before", "::after"]
      .map((pseudo) => getComputedStyle(element, pseudo))
      .filter((style) => style.content !== "none" && style.position === "absolute" && style.pointerEvents !== "none")
      .map((style) => ({ width: parseFloat(style.width), height: parseFloat(style.height) }));
    return [box(element), ...covers];
  }

  function smallTargets() {
    const roomy = ({ width, height }) => Math.round(Math.min(width, height)) >= TARGET;
    const parked = (each) => {
      const { right, bottom, width, height } = box(each); // a skip link, until it has the focus
      return !each.labels?.length && (right + scrollX <= 0 || bottom + scrollY <= 0 || Math.min(width, height) <= 1);
    };
    return controls(scope())
      .filter((each) => ![each, ...(each.labels ?? [])].flatMap(area).some(roomy) && !inSentence(each) && !parked(each))
      .map((each) => {
        const size = [box(each).width, box(each).height].map(Math.round).join("x");
        return problem("touch-target", each, `is ${size} px, and a finger needs ${TARGET}x${TARGET}`);
      });
  }

  async function inspect(touch) {
    await frame();
    finishAnimations();
    return [...overflow(), ...impostors(), ...(touch ? smallTargets() : []), ...(await violations())];
  }

  function appearance(element) {
    const near = [element, element.parentElement, element.parentElement?.parentElement, element.closest("li, article")];
    near.push(element.nextElementSibling, element.firstElementChild, ...(element.labels ?? []));
    const drawn = (style) => [
      style.outlineStyle !== "none" && parseFloat(style.outlineWidth) && !/^rgba.*, 0\)$/.test(style.outlineColor)
        ? style.outline
        : "",
      [
        style.boxShadow,
        style.borderColor,
        style.borderWidth,
        style.backgroundColor,
        style.color,
        style.textDecorationLine,
      ],
    ];
    const styles = (each) => [null, "::before", "::after"].map((pseudo) => drawn(getComputedStyle(each, pseudo)));
    return String(near.filter(Boolean).map(styles));
  }

  let walk;

  function startWalk() {
    const root = scope();
    const first = document.activeElement;
    first.blur();
    finishAnimations();
    const plain = new Map(controls(root).map((each) => [each, appearance(each)]));
    // Tab may wrap round unseen, so a stop at the end tells the whole page from a trap within it.
    const end = Object.assign(document.createElement("span"), { tabIndex: 0 });
    walk = { root, plain, end, seen: new Set(), marked: new Set(), last: null, stays: 0, exits: 0, problems: [] };
    if (dialog()) first.focus();
    else root.append(end);
  }

  /** Notes where a Tab has left the focus, and says whether to press it again. */
  function step() {
    const { root, plain, end, seen, marked, last, problems } = walk;
    const now = (walk.last = document.activeElement);
    if (now === document.body) return now !== last;
    if (now === end) return ++walk.exits < 2; // the walk may have begun in the middle
    if (!root.contains(now)) {
      problems.push(problem("dialog-focus", root, `lets Tab out, to ${name(now)}`));
      return false;
    }
    finishAnimations();
    if (plain.get(now) !== appearance(now)) marked.add(now);
    walk.stays = now === last ? walk.stays + 1 : 0;
    if (now === last && walk.stays < (now.matches("input, iframe, audio, video") ? 30 : 2)) return true; // it has parts
    if (!seen.has(now)) return Boolean(seen.add(now));
    if (end.isConnected && (!walk.exits || now === last))
      problems.push(problem("keyboard-trap", last, "traps the Tab key"));
    return false;
  }

  function endWalk() {
    const { plain, end, seen, marked, problems } = walk;
    if (end.isConnected) document.activeElement.blur(); // or a skip link would stay over the page
    end.remove();
    const group = (each) => (each.type === "radio" && each.name) || each.closest(GROUP) || each;
    const reached = new Set([...seen].map(group));
    const missed = problems.length ? [] : [...plain.keys()].filter((each) => shown(each) && !reached.has(group(each)));
    const unmarked = [...seen].filter((each) => !marked.has(each));
    return [
      ...problems,
      ...missed.map((each) => problem("keyboard", each, "cannot be reached with Tab")),
      ...unmarked.map((each) => problem("focus-visible", each, "shows no sign of having the focus")),
    ];
  }

  let opener;

  /** Focuses the next opener of a dialog. Of those that are alike, such as a row of cards, the first stands for all. */
  function focusOpener(at) {
    const kind = (each) => [each.localName, each.className, each.getAttribute("aria-controls"), each.id].join();
    const openers = controls().filter((each) => each.matches("[aria-haspopup=dialog], [command=show-modal]"));
    opener = openers.filter((each, index) => openers.findIndex((other) => kind(other) === kind(each)) === index)[at];
    opener?.focus();
    return Boolean(opener);
  }

  async function opened() {
    if (!(await until(dialog))) return [problem("dialog", opener, "opens no dialog on Enter")];
    if (await until(() => dialog()?.contains(document.activeElement), 500)) return [];
    return [problem("dialog-focus", opener, "opens a dialog without moving the focus into it")];
  }

  async function closed() {
    if (!(await until(() => !dialog(), 1000))) return [problem("dialog-escape", dialog(), "stays open on Escape")];
    if (await until(() => document.activeElement === opener, 500)) return [];
    return [problem("dialog-return", opener, "does not get the focus back when its dialog closes")];
  }

  function fill(field) {
    if (field.matches("[type=checkbox], [type=radio]")) return field.required && !field.checked && field.click();
    if (field.value || field.readOnly || field.matches("[type=file], [type=submit], [type=button], [type=reset]"))
      return;
    const text = (SAMPLES[field.type] ?? "Sample").padEnd(field.minLength, "x");
    const value = field.options
      ? [...field.options].find((option) => option.value && !option.disabled)?.value
      : field.min || field.max || text.slice(0, field.maxLength < 0 ? undefined : field.maxLength);
    // React ignores a value that is set through the element's own property.
    Reflect.set(Object.getPrototypeOf(field), "value", value ?? "", field);
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
  }

  const forms = () => all("form:not([method=dialog])", scope());

  async function submit(at) {
    const form = forms()[at];
    if (!form) return [];
    for (const field of all("input:enabled, select:enabled, textarea:enabled", form)) {
      fill(field);
      await Promise.resolve();
    }
    await frame();
    const invalid = form.querySelector(":is(input, select, textarea):invalid");
    if (invalid) return [problem("unchecked", invalid, "takes no sample value, so its form was not submitted")];
    const address = location.href;
    const before = new Map([...document.querySelectorAll(LIVE)].map((each) => [each, words(each.textContent)]));
    // A region that arrives together with its text is read out only if it is an alert.
    const speaks = (each) =>
      words(each.textContent) &&
      (before.has(each) ? before.get(each) !== words(each.textContent) : each.role === "alert");
    const label = name(form);
    form.requestSubmit([...form.elements].find((each) => each.type === "submit"));
    if (await until(() => location.href !== address || all(LIVE).some(speaks), 1500)) return [];
    return [{ rule: "live-region", message: `${label} announces nothing when it is submitted` }];
  }

  window.novaCheck = {
    ...{ arrive, links, inspect, startWalk, step, endWalk, focusOpener, opened, closed, submit },
    text: () => document.body.innerText,
    hasDialog: () => Boolean(dialog()),
    countForms: () => forms().length,
  };
})();
