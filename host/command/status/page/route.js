// What the page shows is all in the URL's fragment: `task` or `queue` picks a view, and the rest are its settings.
import { queryOf } from "./api.js";

export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = route => `#${queryOf(route)}`;

export const linkWith = changes => linkTo({ ...currentRoute(), ...changes });

// As following a link, but with no new step in the browser's history.
export const amend = changes => location.replace(linkWith(changes));

// The same, for changes that the page already shows.
export const record = changes => history.replaceState(null, "", linkWith(changes));

// A whole number from the route, within bounds.
export const numberIn = (text, least, most) => Math.min(Math.max(parseInt(text, 10) || 0, least), most);
