// What the browser keeps for the page. A browser may refuse, as when its storage is full or switched off.

function attempt(action, otherwise) {
  try {
    return action();
  } catch {
    return otherwise;
  }
}

class Store {
  #name;

  constructor(name) {
    this.#name = name;
  }

  get(key) {
    return attempt(() => JSON.parse(window[this.#name].getItem(key)), null);
  }

  /** Says whether the value is kept. Null removes it. */
  set(key, value) {
    return attempt(() => {
      if (value === null) window[this.#name].removeItem(key);
      else window[this.#name].setItem(key, JSON.stringify(value));
      return true;
    }, false);
  }

  keys() {
    return attempt(() => Object.keys(window[this.#name]), []);
  }
}

export const tabStore = new Store("sessionStorage");
export const browserStore = new Store("localStorage");

export const randomId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");
