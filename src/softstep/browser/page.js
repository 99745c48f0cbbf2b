// Runs in each page before the page's own scripts. window.py calls it with the page's time and local storage.
(storage) => {
  const { setTimeout, clearTimeout } = window;

  // A page that is rendered again must ask for the same URLs, also where it puts a random number in them.
  let seed = 1;
  Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  Crypto.prototype.getRandomValues = (numbers) => {
    const bytes = new Uint8Array(numbers.buffer, numbers.byteOffset, numbers.byteLength);
    bytes.forEach((_, at) => (bytes[at] = Math.random() * 256));
    return numbers;
  };
  Crypto.prototype.randomUUID = () =>
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => Math.floor(Math.random() * 16).toString(16));

  // And where it puts the time in them. The window's own clock may have run on for earlier pages.
  const { now } = Date, shift = Math.floor(storage.at * 1000) - now();
  Date.now = () => now() + shift;
  window.Date = Date.prototype.constructor = new Proxy(Date, {
    construct: (type, words, heir) => Reflect.construct(type, words.length ? words : [now() + shift], heir),
    apply: (type) => new type(now() + shift).toString(),
  });

  // Nothing that a page does as it is left is wanted.
  for (const name of ["beforeunload", "pagehide", "unload", "visibilitychange"]) {
    addEventListener(name, (event) => event.stopImmediatePropagation(), true);
  }

  // Frames follow the real clock, and ours is virtual. So whatever waits for a frame waits for a timer.
  window.requestAnimationFrame = (call) => setTimeout(() => call(performance.now()), 16);
  window.cancelAnimationFrame = (timer) => clearTimeout(timer);
  window.requestIdleCallback = (call) => setTimeout(() => call({ didTimeout: false, timeRemaining: () => 50 }), 50);
  window.cancelIdleCallback = (timer) => clearTimeout(timer);

  // All of the page counts as in view, so that what loads on sight is loaded.
  const observers = new Set(), observed = new WeakSet();
  let hasUnseen = true;
  const report = (observer, targets) => {
    const entries = targets.filter((target) => observer.targets.has(target)).map((target) => {
      const box = target.getBoundingClientRect();
      const boxes = { boundingClientRect: box, intersectionRect: box, rootBounds: box };
      return { target, isIntersecting: true, intersectionRatio: 1, time: performance.now(), ...boxes };
    });
    if (entries.length) observer.call.call(observer, entries, observer);
  };
  window.IntersectionObserver = class {
    constructor(call, { root = null, rootMargin = "0px", threshold = 0 } = {}) {
      Object.assign(this, { call, root, rootMargin, thresholds: [threshold].flat(), targets: new Set() });
    }
    observe(target) {
      observers.add(this);
      this.targets.add(target);
      hasUnseen ||= !observed.has(target);
      observed.add(target);
    }
    unobserve(target) {
      this.targets.delete(target);
    }
    disconnect() {
      this.targets.clear();
      observers.delete(this);
    }
    takeRecords() {
      return [];
    }
  };

  // What runs outside the page takes real time, for which our clock does not wait. So we note what is under way.
  const underWay = new Set(), loading = new Set();
  const watch = (owner, names, ending, works = underWay) => {
    for (const name of owner ? (names ?? Object.keys(owner)) : []) {
      const original = Object.getOwnPropertyDescriptor(owner, name)?.value;
      if (typeof original !== "function") continue;
      owner[name] = function (...words) {
        const result = original.apply(this, words), work = result ?? this;
        works.add(work);
        ending(work, () => works.delete(work));
        return result;
      };
    }
  };
  const settling = (promise, done) => Promise.resolve(promise).then(done, done);
  const firing = (...events) => (target, done) => events.forEach((event) => target.addEventListener(event, done));
  watch(WebAssembly, ["compile", "instantiate", "compileStreaming", "instantiateStreaming"], settling);
  for (const api of ["SubtleCrypto", "CacheStorage", "Cache"]) watch(window[api]?.prototype, null, settling);
  watch(IDBFactory.prototype, ["open"], firing("success", "error", "blocked"));
  watch(IDBDatabase.prototype, ["transaction"], firing("complete", "abort"));
  watch(Worker.prototype, ["postMessage"], firing("message", "error"));
  // A request that is made after a round's time is up may not have reached tab.py yet.
  watch(window, ["fetch"], settling, loading);
  watch(Response.prototype, ["json", "text", "arrayBuffer", "blob"], settling, loading);
  watch(XMLHttpRequest.prototype, ["send"], firing("loadend"), loading);
  window.Worker = class extends Worker {
    constructor(...words) {
      super(...words);
      underWay.add(this);
      firing("message", "error")(this, () => underWay.delete(this));
    }
  };

  // Most frameworks take this as a wish not to fetch linked pages ahead.
  if (navigator.connection) Object.defineProperty(navigator.connection, "saveData", { value: true });

  const roots = new WeakMap();
  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    roots.set(this, root);
    return root;
  };

  if (storage.origin === location.origin) {
    for (const [name, value] of storage.items) localStorage.setItem(name, value);
  }

  // A node's children as they are shown: a shadow tree in place of its host's, and a slot's in place of its own.
  const shown = (node) => {
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    return assigned.length ? assigned : (roots.get(node) ?? node.shadowRoot ?? node).childNodes;
  };

  const MORE = new RegExp(
    "^(?:(?:load|show|view|see) (?:\\d+ )?(?:more|older)(?: \\p{L}+)?|more (?:results|posts|items|products|comments)|" +
      "(?:mehr|weitere(?: \\p{L}+)?) (?:laden|anzeigen)|(?:voir|charger|afficher) plus|(?:ver|cargar|mostrar) más|" +
      "(?:ver|carregar|mostrar) mais|(?:carica|mostra) altr[io]|meer (?:laden|tonen)|(?:laad|toon) meer|" +
      "(?:pokaż|załaduj) więcej|(?:показать|загрузить) ещ[её]|もっと見る|さらに表示|加载更多|載入更多|더 ?보기)" +
      "[^\\p{L}]*$",
    "iu",
  );
  const isMoreButton = (element) =>
    element.matches("button, [role=button], a") &&
    !element.matches(":disabled, a[href]:not([href='#'], [href=''], [href^='javascript:'])") &&
    !(element.form && element.type === "submit") &&
    element.textContent.length < 200 &&
    MORE.test(element.textContent.trim().replace(/\s+/g, " ")) &&
    element.checkVisibility();

  const phrases = new Set();
  let elements = [], lastHtml = "", mostTexts = 0;

  // Copies the page into a document that runs and loads nothing.
  const copy = (texts) => {
    const inert = document.implementation.createHTMLDocument();
    const top = inert.importNode(document.documentElement, false);
    elements = [];
    for (const pairs = [[document.documentElement, top]]; pairs.length; ) {
      const [from, to] = pairs.pop();
      elements.push(from);
      for (const node of shown(from)) {
        if (node.localName === "noscript") continue;
        const twin = to.appendChild(inert.importNode(node, node.localName === "template"));
        if (node.nodeType === Node.ELEMENT_NODE) pairs.push([node, twin]);
        else if (node.nodeType === Node.TEXT_NODE) texts.add(node.data);
      }
    }
    for (const meta of top.querySelectorAll("meta[charset], meta[http-equiv=content-type i]")) meta.remove();
    const head = top.querySelector("head") ?? top;
    const prepend = (tag, name, value) => head.insertBefore(inert.createElement(tag), head.firstChild).setAttribute(name, value);
    if (document.baseURI.split("#")[0] !== storage.href.split("#")[0]) {
      for (const base of top.querySelectorAll("base[href]")) base.remove();
      prepend("base", "href", document.baseURI);
    }
    prepend("meta", "charset", "utf-8");
    return "<!DOCTYPE html>\n" + top.outerHTML;
  };

  const look = (mostChars) => {
    const texts = new Set();
    const html = copy(texts), known = phrases.size, grew = texts.size > mostTexts;
    mostTexts = Math.max(mostTexts, texts.size);
    // A clock or a counter changes for ever, and says nothing new.
    for (const text of texts) phrases.add(text.replace(/\d+/g, ""));
    const isNew = html !== lastHtml;
    lastHtml = html;
    const isBusy = grew || hasUnseen || phrases.size > known || document.readyState !== "complete";
    const signs = { grew, isBusy, stirs: isNew || loading.size > 0, awaits: underWay.size > 0 };
    return { html: isNew ? html.slice(0, mostChars) : null, ...signs, href: location.href };
  };

  // Scrolls to the end and presses "load more". Returns whether there was such a button.
  const goOn = () => {
    for (const box of elements.filter((each) => each.scrollHeight > each.clientHeight + 200 && each.clientHeight > 200)) {
      if (/auto|scroll/.test(getComputedStyle(box).overflowY)) {
        box.scrollTo({ top: box.scrollHeight, behavior: "instant" });
        setTimeout(() => box.dispatchEvent(new Event("scroll")));
      }
    }
    scrollTo({ top: document.scrollingElement?.scrollHeight, behavior: "instant" });
    setTimeout(() => document.dispatchEvent(new Event("scroll", { bubbles: true })));
    hasUnseen = false;
    for (const observer of observers) setTimeout(() => report(observer, [...observer.targets]));
    const buttons = elements.filter(isMoreButton).slice(0, 10);
    for (const button of buttons) setTimeout(() => button.click());
    return buttons.length > 0;
  };

  Object.defineProperty(window, "__softstep", { value: { look, goOn, awaits: () => underWay.size > 0 } });
}
