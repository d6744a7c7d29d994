// Proposes this browser's time zone for the lab.

const list = document.querySelector("[name=lab_time_zone]");
const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
if ([...list.options].some((option) => option.value === timeZone)) list.value = timeZone;
