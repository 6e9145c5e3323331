//! The page that ends a login. It loads nothing and runs nothing, and all outside text is escaped.

use bearerd_proto::Result;
use bytes::Bytes;
use http_body_util::Full;
use hyper::{Response, StatusCode, header};
use quick_xml::escape::partial_escape;

const STYLE: &str = "
:root { color-scheme: light dark; font: 17px/1.5 system-ui, sans-serif }
body { display: grid; place-items: center; min-height: 90vh; margin: 0 }
main { max-width: 34rem; padding: 2rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: 0 }
h1 span { color: #1a9850 } .failed h1 span { color: #d73027 }
.text::first-letter { text-transform: uppercase }
.server, footer { opacity: .65 } footer { font-size: .85rem; margin-top: 2rem }";

pub fn render(server: &str, outcome: &Result<()>) -> hyper::http::Result<Response<Full<Bytes>>> {
    let (status, class, mark, title, text) = match outcome {
        Ok(()) => (
            StatusCode::OK,
            "done",
            "✓",
            "You are logged in",
            "All your programs share this login. You can close this tab.",
        ),
        Err(error) => {
            (StatusCode::BAD_REQUEST, "failed", "✕", "The login failed", error.message.as_str())
        }
    };
    let (server, text) = (partial_escape(server), partial_escape(text));
    let page = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport \
         content=\"width=device-width\"><title>{title}</title><style>{STYLE}</style><main \
         class={class}><h1><span aria-hidden=true>{mark}</span> {title}</h1><p \
         class=server>{server}</p><p class=text>{text}</p><footer>bearerd, on this \
         machine</footer></main></html>"
    );
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "text/html; charset=utf-8")
        .header(
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
        )
        // The address of this page holds the code.
        .header(header::REFERRER_POLICY, "no-referrer")
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::CONNECTION, "close")
        .body(page.into())
}
