import { pageHeaders } from "./api.js";

const root = document.getElementById("api-docs");

window.SwaggerUIBundle({
  domNode: root,
  url: root.dataset.schema,
  validatorUrl: null, // The default is an outside host.
  syntaxHighlight: false,
  defaultModelsExpandDepth: -1,
  requestInterceptor(request) {
    Object.assign(request.headers, pageHeaders());
    return request;
  },
});
