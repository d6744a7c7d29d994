// Labels that the server does not have yet are kept in the browser, so that they outlive a closed tab.
// Each tab keeps its own list, under its reader's key and its address.

import { pageUser } from "./api.js";

const READER = `unsaved ${pageUser} `;
const PAGE = `${READER}${location.pathname} `;
const TAB = PAGE + Math.random();

const keysFrom = (start) => Object.keys(localStorage).filter((key) => key.startsWith(start));

export function keep(records) {
  try {
    if (records.length) localStorage[TAB] = JSON.stringify(records);
    else localStorage.removeItem(TAB);
  } catch (error) {
    // With the storage full, labelling goes on, and the page still warns before it is closed.
    if (error.name !== "QuotaExceededError") throw error;
  }
}

/** What other tabs left at this address. One may still be open, but the server does an action only once. */
export function takeOver() {
  const keys = keysFrom(PAGE).filter((key) => key !== TAB);
  const records = keys.flatMap((key) => JSON.parse(localStorage[key]));
  for (const key of keys) localStorage.removeItem(key);
  return [...new Map(records.map((record) => [record.id, record])).values()];
}

/** The addresses of the other pages on which this reader has labels to save. */
export function pagesWithUnsaved() {
  const paths = keysFrom(READER).map((key) => key.split(" ")[2]);
  return [...new Set(paths)].filter((path) => path !== location.pathname);
}
