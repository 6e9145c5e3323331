//! Whom to answer for a line that cannot be read whole.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

/// What the line shows before the trouble.
#[derive(Default)]
pub struct Salvage {
    pub id: Option<Box<RawValue>>,
    /// Its id is then the other side's, and may also be that of one of the sender's own calls.
    pub is_reply: bool,
}

impl Salvage {
    pub fn of(text: &[u8]) -> Self {
        let mut salvage = Self::default();
        let _ = serde_json::Deserializer::from_slice(text).deserialize_map(&mut salvage);
        salvage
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

impl<'de> Visitor<'de> for &mut Salvage {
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
