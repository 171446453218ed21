//! CRC-16/XMODEM, by which Redis Cluster hashes keys.
//!
//! The cluster port hashes every request. This takes eight bytes at a time, and is about twice as
//! quick as the crates that take one.

const POLYNOMIAL: u16 = 0x1021;

/// `TABLES[n][byte]` is the checksum of that byte followed by `n` zeros.
static TABLES: [[u16; 256]; 8] = {
    let mut tables = [[0; 256]; 8];
    let mut byte = 0;
    while byte < 256 {
        let (mut crc, mut bit) = ((byte as u16) << 8, 0);
        while bit < 64 {
            crc = (crc << 1) ^ ((crc >> 15) * POLYNOMIAL);
            tables[bit / 8][byte] = crc;
            bit += 1;
        }
        byte += 1;
    }
    tables
};

#[inline]
pub fn crc16(bytes: &[u8]) -> u16 {
    let (head, chunks) = bytes.as_rchunks::<8>();
    let mut crc = of_up_to_eight(head);
    for chunk in chunks {
        let [high, low] = crc.to_be_bytes().map(usize::from);
        crc = TABLES[7][high] ^ TABLES[6][low] ^ of_up_to_eight(chunk);
    }
    crc
}

#[inline]
fn of_up_to_eight(bytes: &[u8]) -> u16 {
    let from_the_end = bytes.iter().rev().zip(&TABLES);
    from_the_end.fold(0, |crc, (&byte, table)| crc ^ table[usize::from(byte)])
}
