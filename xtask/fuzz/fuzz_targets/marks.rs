//! Whatever a mark finds in a document is cut out and spliced back byte for byte.
#![no_main]

use shredlog_fields::{Cut, Error, Mark, Marks, Opened, splice};

const MARKS: [&str; 5] = ["a=b", "$[*]=@", "$.*[*].a=@.b", "$..a=$.b", "$..[?@.b]=@.b"];

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    for mark in MARKS {
        let Ok(fields) = Marks::from_iter(mark.parse::<Mark>()).find(json) else { continue };
        let cut = match Cut::new(json, fields) {
            Err(Error::NestedTooDeep | Error::TooManyParties) => continue,
            cut => cut.unwrap(),
        };
        let mut layout = Vec::new();
        cut.write(json, &mut layout, &mut |_, _, plain, out| out.extend(plain));
        let spliced = splice::<Error>(&layout, &mut |_, plain| Ok(Opened::Plain(plain.to_vec())));
        assert_eq!(spliced.unwrap().bytes, json);
    }
});
