//! Whom to answer for a line that cannot be read whole.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

/// The fields that can be read from a line before the point where it is cut off or invalid.
#[derive(Default)]
pub struct Fragment {
    pub id: Option<Box<RawValue>>,
    /// The id of a reply was chosen by the other side, so an error under that id must not go to the
    /// sender, who may have a request with the same id.
    pub is_reply: bool,
}

impl Fragment {
    pub fn of(text: &[u8]) -> Self {
        let mut fragment = Self::default();
        let _ = serde_json::Deserializer::from_slice(text).deserialize_map(&mut fragment);
        fragment
    }

    /// Looks for the id in the line's `end` too, which is where the TypeScript SDK puts it.
    pub fn with_end(self, end: &[u8]) -> Self {
        let last = || {
            let fields = [b"{", &end[memchr::memmem::rfind(end, br#""id""#)?..]].concat();
            // An inner object's id would leave brackets over.
            serde_json::from_slice::<&RawValue>(&fields).ok()?;
            Self::of(&fields).id
        };
        Self { id: self.id.or_else(last), ..self }
    }

    /// The id under which to answer its sender.
    pub fn request_id(self) -> Option<Box<RawValue>> {
        self.id.filter(|_| !self.is_reply)
    }
}

impl<'de> Visitor<'de> for &mut Fragment {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            self.is_reply |= name == "result" || name == "error";
            let value: &RawValue = fields.next_value()?;
            if name == "id" {
                self.id = Some(value.to_owned());
            }
        }
        Ok(())
    }
}
