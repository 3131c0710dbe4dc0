//! Holds every layout against Mesa's description of the hardware, which its drivers carry as compressed XML.

use cruller_gen_commands::{Description, command, register, state};
use cruller_gen_isa::Chip;
use roxmltree::{Document, Node};

const DRIVER: &str = "/usr/lib/x86_64-linux-gnu/dri/crocus_dri.so";

/// The fields that Mesa calls something else in some generation.
const OTHER_NAMES: [(&str, &str); 1] = [("Thread Group ID Starting Z", "Thread Group ID Starting/Resume Z")];

/// One XML document after another, a generation each.
fn mesas_text() -> String {
    let library = std::fs::read(DRIVER).expect("Debian's libgl1-mesa-dri is installed");
    let inflate = |start| miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&library[start..], 16 << 20).ok();
    let streams = [b"\x78\x9c", b"\x78\xda"].into_iter().flat_map(|magic| memchr::memmem::find_iter(&library, magic));
    let mut texts = streams.filter_map(inflate).filter_map(|bytes| String::from_utf8(bytes).ok());
    texts.find(|text| text.contains("<genxml")).expect("the driver holds genxml")
}

fn number(node: Node, name: &str) -> Option<u32> {
    let text = node.attribute(name)?;
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
}

/// Fields in a group count from the group's start.
fn bits(field: Node) -> (u32, u32) {
    let group = field.parent().filter(|parent| parent.has_tag_name("group")).and_then(|group| number(group, "start"));
    let [start, end] = ["start", "end"].map(|name| number(field, name).unwrap() + group.unwrap_or(0));
    (start, end)
}

fn compare(chip: &Chip, ours: &Description, theirs: Node) -> usize {
    let place = format!("{} of {}", ours.name, chip.name);
    assert_eq!(number(theirs, "length"), Some(ours.dwords(chip) as u32), "the length of {place}");
    let fields = || theirs.descendants().filter(|node| node.has_tag_name("field"));
    if let Some(opcode) = ours.opcode {
        let fixed = fields().filter(|&field| bits(field).1 < 32);
        let header = fixed.filter_map(|field| Some(number(field, "default")? << bits(field).0)).sum::<u32>();
        assert_eq!(ours.header(chip), header, "the header of {place}");
        assert_eq!(command::identify(header), (opcode, ours.dwords(chip)), "{place}");
    }
    for field in ours.fields {
        let is_named = |name| name == field.name || OTHER_NAMES.contains(&(field.name, name));
        // A register's load has further pairs in a group, after its first.
        let other = fields().filter(|node| node.attribute("name").is_some_and(is_named)).min_by_key(|&node| bits(node));
        let expected = other.map(|node| (bits(node), matches!(node.attribute("type"), Some("address" | "offset"))));
        let found = field.bits(chip).map(|bits| {
            let [low, high] = [bits.low, bits.high].map(|bit| 32 * u32::from(bits.dword) + u32::from(bit));
            ((low, high), field.is_address)
        });
        assert_eq!(found, expected, "{} in {place}", field.name);
    }
    ours.fields.iter().filter(|field| field.bits(chip).is_some()).count()
}

#[test]
fn every_field_is_where_mesa_has_it() {
    let (text, mut compared) = (mesas_text(), 0);
    for chip in Chip::ALL {
        let version = format!(" gen=\"{}\"", f32::from(chip.version) / 10.0);
        let part = text.split_inclusive("</genxml>").find(|part| part.contains(&version)).unwrap();
        let document = Document::parse(part.trim_start()).unwrap();
        let find = |name| document.root_element().children().find(|node| node.attribute("name") == Some(name));
        for ours in [command::ALL, state::ALL, register::ALL].into_iter().flatten() {
            match find(ours.name) {
                Some(theirs) => compared += compare(chip, ours, theirs),
                None => assert_eq!(ours.dwords(chip), 0, "{} has no {}", chip.name, ours.name),
            }
        }
        for (ours, offset) in register::ALL.iter().zip(register::OFFSETS) {
            assert!(find(ours.name).is_none_or(|theirs| number(theirs, "num") == Some(offset)), "{}", ours.name);
        }
    }
    println!("{compared} fields agree");
}
