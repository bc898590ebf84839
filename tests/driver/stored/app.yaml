---
version:         1
source_hash:     ad196f5dfcd7b77d
kernels:
  - name:            number
    symbol:          _Z6numberPi
    at:              { file: app.cu, line: 10, column: 17 }
    splittable:      true
    grid_helpers:
      - _Z9own_indexv
    parameter_sizes: [ 8 ]
    arguments:
      - name:            out
        parameter:       0
        reads:           []
        writes:
          - id:              1
            kind:            write
            at:              { file: app.cu, line: 10, column: 53 }
            width:           4
            alignment:       4
            number:          floating
            bounds:
              - assumes:         [ 0 ]
                images:
                  - map:             '{ Partition[first_thread_x, end_thread_x] -> out[s0] : first_thread_x <= s0 < end_thread_x }'
                    offset:          '0'
                    strides:         [ 4 ]
                    steps:           [ 1 ]
                    must_write_if:   '{  :  }'
      - name:            gain
        symbol:          gain
        reads:
          - id:              0
            kind:            read
            at:              { file: app.cu, line: 10, column: 55 }
            width:           4
            alignment:       4
            number:          signed
            bounds:
              - assumes:         [  ]
                images:
                  - map:             '{ Partition[] -> gain[] }'
                    offset:          '0'
        writes:          []
    launch_values:
      - { name: first_thread_x, is: first_thread, of: [ 0 ] }
      - { name: end_thread_x, is: end_thread, of: [ 0 ] }
    assumptions:
      - lowest:          -2147483648
        highest:         2147483647
        values:
          - map:             '{ Partition[first_thread_x, end_thread_x] -> value[s0] : first_thread_x <= s0 < end_thread_x }'
            offset:          '0'
            strides:         [ 1 ]
            steps:           [ 1 ]
    work:
      terms:
        - { operations: 20, counts: [ 0, 1, 2 ] }
      counts:
        - parameters:      [ end_thread_x - first_thread_x ]
          chambers:
            - { where: 's0 >= 0', points: s0 }
        - parameters:      [ end_thread_y - first_thread_y ]
          chambers:
            - { where: 's0 >= 0', points: s0 }
        - parameters:      [ end_thread_z - first_thread_z ]
          chambers:
            - { where: 's0 >= 0', points: s0 }
      launch_values:
        - { name: first_thread_x, is: first_thread, of: [ 0 ] }
        - { name: end_thread_x, is: end_thread, of: [ 0 ] }
        - { name: first_thread_y, is: first_thread, of: [ 1 ] }
        - { name: end_thread_y, is: end_thread, of: [ 1 ] }
        - { name: first_thread_z, is: first_thread, of: [ 2 ] }
        - { name: end_thread_z, is: end_thread, of: [ 2 ] }
  - name:            'rotate<(lambda at app.cu:24:41)>'
    symbol:          _Z6rotateIZ4mainEUliE_EvPKiPiT_
    at:              { file: app.cu, line: 13, column: 17 }
    splittable:      true
    parameter_sizes: [ 8, 8, 1 ]
    arguments:
      - name:            in
        parameter:       0
        reads:
          - id:              0
            kind:            read
            at:              { file: app.cu, line: 15, column: 19 }
            width:           4
            alignment:       4
            number:          signed
            bounds:
              - assumes:         [ 0, 1 ]
                images:
                  - map:             '{ Partition[first_thread_x, end_thread_x] -> in[s0, s1] : s1 >= first_thread_x and 4096s0 <= s1 <= 4095 + 4096s0 and s1 < end_thread_x }'
                    offset:          '0'
                    strides:         [ '-16384', 4 ]
                    steps:           [ 1, 1 ]
        writes:          []
      - name:            out
        parameter:       1
        reads:           []
        writes:
          - id:              1
            kind:            write
            at:              { file: app.cu, line: 15, column: 10 }
            width:           4
            alignment:       4
            number:          floating
            bounds:
              - assumes:         [ 0 ]
                images:
                  - map:             '{ Partition[first_thread_x, end_thread_x] -> out[s0] : first_thread_x <= s0 < end_thread_x }'
                    offset:          '0'
                    strides:         [ 4 ]
                    steps:           [ 1 ]
                    must_write_if:   '{  :  }'
    launch_values:
      - { name: first_thread_x, is: first_thread, of: [ 0 ] }
      - { name: end_thread_x, is: end_thread, of: [ 0 ] }
    assumptions:
      - lowest:          -2147483648
        highest:         2147483647
        values:
          - map:             '{ Partition[first_thread_x, end_thread_x] -> value[s0] : first_thread_x <= s0 < end_thread_x }'
            offset:          '0'
            strides:         [ 1 ]
            steps:           [ 1 ]
      - lowest:          -2147483648
        highest:         2147483647
        values:
          - map:             '{ Partition[] -> value[s0] : 0 <= s0 <= 4095 }'
            offset:          '0'
            strides:         [ 1 ]
            steps:           [ 1 ]
    work:
      terms:
        - { operations: 21, counts: [ 0, 1, 2 ] }
      counts:
        - parameters:      [ end_thread_x - first_thread_x ]
          chambers:
            - { where: 's0 >= 0', points: s0 }
        - parameters:      [ end_thread_y - first_thread_y ]
          chambers:
            - { where: 's0 >= 0', points: s0 }
        - parameters:      [ end_thread_z - first_thread_z ]
          chambers:
            - { where: 's0 >= 0', points: s0 }
      launch_values:
        - { name: first_thread_x, is: first_thread, of: [ 0 ] }
        - { name: end_thread_x, is: end_thread, of: [ 0 ] }
        - { name: first_thread_y, is: first_thread, of: [ 1 ] }
        - { name: end_thread_y, is: end_thread, of: [ 1 ] }
        - { name: first_thread_z, is: first_thread, of: [ 2 ] }
        - { name: end_thread_z, is: end_thread, of: [ 2 ] }
checksum:        4865c2865ee3b7a6
...
